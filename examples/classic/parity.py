"""Two layers of step units, read from parity.toml, give XNOR."""

from pathlib import Path

import mcutrain

ROWS = [[0, 0], [0, 1], [1, 0], [1, 1]]


def network():
    return mcutrain.train(Path(__file__).with_suffix(".toml"), model="handset")


if __name__ == "__main__":
    for row, same in zip(ROWS, network().predict(ROWS), strict=True):
        print(row, int(same))
