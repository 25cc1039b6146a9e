"""Noisy 5x7 digits at each weight width, beside the nearest glyph, which no classifier can beat.

    python -m benchmarks.digits5x7

The target, for 8 bits: within 0.3 points.
"""

import numpy as np

import mcutrain
from benchmarks.running import timed
from mcutrain.data.builtin import glyphs, noisy_digits

if __name__ == "__main__":
    fresh = noisy_digits(200_000, seed=3)
    distances = fresh.readings @ (1 - 2 * glyphs()).T + glyphs().sum(axis=1)
    print(f"nearest glyph: {np.mean(distances.argmin(axis=1) == fresh.answers):.2%}")
    for bits in (8, 4, 2):
        model, seconds = timed(mcutrain.train, "digits5x7", bits=bits)
        accuracy = np.mean(model.predict(fresh.readings) == fresh.answers)
        print(f"{bits} bits: {accuracy:.2%} after {seconds:.1f} s")
