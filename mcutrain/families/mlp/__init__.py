"""The multilayer perceptron, trained by backprop, and its default recipe."""
