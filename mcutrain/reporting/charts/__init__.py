"""One function for each figure. It gives a `Chart`, or None if that does not fit the model."""
