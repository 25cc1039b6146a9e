"""`Model`: an integer program with names and units, and its file."""
