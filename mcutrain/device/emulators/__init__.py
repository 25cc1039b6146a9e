"""Emulated boards, each behind the same transport as a serial port."""
