"""The MicroPython back end."""
