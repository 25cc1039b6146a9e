"""The host's half of the serial protocol, from frames up to requests."""
