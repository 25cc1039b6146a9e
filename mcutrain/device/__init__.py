"""Talking to a board or an emulator: protocol, link, flashing and verification."""
