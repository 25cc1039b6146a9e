"""Making whole numbers of those that a person wrote down, with no rounding where that can be."""

import numpy as np

from mcutrain.program.operations import Floats


def whole_factor(numbers: Floats, most: float) -> float:
    """The least factor that makes `numbers` whole, if they have few decimals; or else `most`."""
    for factor in 10.0 ** np.arange(13):
        whole = np.rint(numbers * factor)
        if np.abs(whole).max() < 2**53 and np.allclose(numbers * factor, whole, rtol=1e-9, atol=0):
            least = float(factor / (np.gcd.reduce(whole.astype(np.int64), axis=None) or 1))
            return min(least, most)
    return most
