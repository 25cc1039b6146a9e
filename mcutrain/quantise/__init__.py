"""From readings and float networks to the integer program."""
