"""From users' files and built-in sets to a `Dataset`."""
