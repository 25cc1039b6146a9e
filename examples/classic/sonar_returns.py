"""A probabilistic network tells mines from rocks, in Gorman and Sejnowski's sonar data (UCI).

python examples/classic/sonar_returns.py sonar.csv
"""

import sys

import mcutrain
from mcutrain import folds


def cross_validated(path):
    rows, right = mcutrain.load_dataset(path), 0
    for taught, held in folds(rows, 10):
        model = mcutrain.train(rows.take(taught), test=rows.take(held), model="pnn")
        right += model.scores["accuracy"] * len(held)
    return right / len(rows)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print(f"Accuracy over ten folds: {cross_validated(sys.argv[1]):.1%}")
