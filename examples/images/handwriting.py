"""The data of these examples: 1,797 handwritten digits that scikit-learn ships.

They are the test part of Alpaydin and Kaynak's optical digits (UCI). Each has 8 x 8 pixels, and is
enlarged here.
"""

import numpy as np
from sklearn.datasets import load_digits

from mcutrain import load_dataset, split


def digits(side, levels=256):
    """Training and test digits of `side` x `side` pixels, light on black."""
    bundle = load_digits()
    images = np.rint(bundle.images * (levels - 1) / 16)
    return split(load_dataset(images, answers=bundle.target, size=side))
