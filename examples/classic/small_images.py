"""A 35-16-10 network reads 5 x 7 digits whose pixels are flipped, or grey with noise."""

import numpy as np

import mcutrain
from mcutrain import glyphs, noisy_digits


def under_flips(shares=(0, 0.05, 0.1, 0.2)):
    model = mcutrain.train("digits5x7", hidden=16)
    tests = {share: noisy_digits(5000, share, seed=1) for share in shares}
    return {share: mcutrain.evaluate(model, rows)["accuracy"] for share, rows in tests.items()}


def in_grey(noise=0.3):
    digits = np.arange(3000) % 10
    pixels = glyphs()[digits] + np.random.default_rng(0).normal(0, noise, (3000, 35))
    return mcutrain.train(np.rint(15 * pixels.clip(0, 1)), digits, hidden=16).scores["accuracy"]


if __name__ == "__main__":
    for share, accuracy in under_flips().items():
        print(f"{share:.0%} of the pixels flipped: {accuracy:.1%}")
    print(f"16 grey levels, with noise of 0.3 of full scale: {in_grey():.1%}")
