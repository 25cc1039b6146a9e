"""The genetic algorithm: it evolves integer weights, and the structure of a network."""
