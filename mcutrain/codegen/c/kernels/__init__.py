"""Ways to multiply by a layer's weights: one file for each, and the choice among them."""
