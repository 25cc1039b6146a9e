"""What code is made for: cores, chips and boards."""
