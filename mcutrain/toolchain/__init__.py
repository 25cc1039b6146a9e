"""From sources to a firmware image: board files, compilers and image formats."""
