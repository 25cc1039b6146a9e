"""Six queens, none attacking another, as the minimum of an energy with a unit for each square."""

import numpy as np

import mcutrain

SIDE = 6


def energy():
    """The matrix Q of x'Qx: -1 for each queen, and 2 for each pair that attack each other."""
    down, across = (np.abs(each[:, None] - each) for each in np.divmod(np.arange(SIDE**2), SIDE))
    attacks = (down == 0) | (across == 0) | (down == across)
    return np.where(np.eye(SIDE**2), -1, attacks)


def solve(restarts=2000):
    """Each start falls to a local minimum. The device reports its energy, so keep the lowest."""
    model = mcutrain.train(energy(), model="hopfield", rule="energy")
    outputs = model.run(np.random.default_rng(0).random((restarts, SIDE**2)) < 0.15)
    energies = model.extra("energy", outputs)
    return model.decode(outputs)[energies.argmin()].reshape(SIDE, SIDE), energies.min()


if __name__ == "__main__":
    board, lowest = solve()
    print(*(" ".join(".Q"[square] for square in row) for row in board), sep="\n")
    print(f"Energy {lowest:g}")
