"""The genetic algorithm chooses weights, and then a structure.

    python examples/genetic_algorithm.py

The last part needs scikit-learn, for its copy of the Wisconsin breast cancer data.
"""

import numpy as np

import mcutrain
from mcutrain import glyphs, noisy_digits


def xor(seed=0):
    """Step units have no gradient, so backprop cannot train them."""
    options = {"activation": "step", "hidden": 2, "seed": seed}
    return mcutrain.train("xor", trainer="ga", **options)


def fresh_digits():
    return noisy_digits(20_000, seed=1000)


def digits(test, activation="relu", seed=0):
    """35-16-10, from 200 digits that each have a tenth of their pixels flipped."""
    examples = noisy_digits(200, seed=seed)
    return mcutrain.train(examples, test=test, trainer="ga", activation=activation, seed=seed)


def nearest_glyph_accuracy(test):
    """The best that any classifier can do. It is given the clean digits."""
    distances = np.abs(test.readings[:, None] - glyphs()).sum(axis=2)
    return np.mean(distances.argmin(axis=1) == test.answers)


def default_and_smaller(**options):
    """The default network, and the best one that has at most half of its weights."""
    from sklearn.datasets import load_breast_cancer

    readings, answers = load_breast_cancer(return_X_y=True)
    default = mcutrain.train(readings, answers)
    half = default.program.weight_count // 2
    return default, mcutrain.search(readings, answers, board="pico", max_weights=half, **options)


def main():
    print(f"XOR with two step units: {xor().scores['accuracy']:.0%}")
    test = fresh_digits()
    print(f"Noisy digits, nearest glyph: {nearest_glyph_accuracy(test):.2%}")
    for activation in ("relu", "step"):
        print(f"  evolved {activation} units: {digits(test, activation).scores['accuracy']:.2%}")
    for title, model in zip(("default", "evolved"), default_and_smaller(), strict=True):
        weights, accuracy = model.program.weight_count, model.scores["accuracy"]
        print(f"Breast cancer, {title} structure: {weights} weights, {accuracy:.1%}")


if __name__ == "__main__":
    main()
