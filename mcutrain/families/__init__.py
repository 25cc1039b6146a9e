"""The kinds of model that `train` makes."""
