"""Hyperplanes are added until no training row is wrong, even when the labels are random."""

import numpy as np

import mcutrain


def spirals(rows=194):
    turns, arms = np.linspace(1, 3 * np.pi, rows), np.arange(rows) % 2
    angles = turns + np.pi * arms
    return np.column_stack([turns * np.cos(angles), turns * np.sin(angles)]), arms


def random_labels(rows=200):
    rng = np.random.default_rng(0)
    return rng.normal(size=(rows, 5)), rng.integers(0, 2, rows)


SETS = {
    "XOR": ([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]),
    "Two spirals": spirals(),
    "Random labels": random_labels(),
}


def units_and_accuracy(name):
    model = mcutrain.train(*SETS[name], test=SETS[name], model="constructive")
    return model.training["units"], model.scores["accuracy"]


if __name__ == "__main__":
    for name in SETS:
        print("{}: {} units, {:.0%} of the training rows".format(name, *units_and_accuracy(name)))
