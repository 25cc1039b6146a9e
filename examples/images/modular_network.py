"""A 30 x 30 image is cut into nine tiles of 10 x 10. Each has a network, and one more joins them.

python -m examples.images.modular_network
"""

import mcutrain
from examples.images.handwriting import digits


def flat_and_modular(steps=1500):
    """Both learn from the same moved copies, and have 32 units before their outputs."""
    rows = digits(30)
    shared = {"test": rows.test, "hidden": 32, "steps": steps}
    flat = mcutrain.train(rows.train, model="cnn", filters=(), **shared)
    return flat, mcutrain.train(rows.train, model="tiled", tiles=3, tile_hidden=4, **shared)


def main():
    for title, model in zip(("Flat", "Modular"), flat_and_modular(), strict=True):
        print(f"{title}: {model.scores['accuracy']:.1%}, {model.program.weight_count:,} weights")


if __name__ == "__main__":
    main()
