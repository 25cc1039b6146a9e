"""The classic families: threshold networks, prototypes, Hopfield and fuzzy rules."""
