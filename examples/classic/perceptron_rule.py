"""The perceptron rule learns OR and AND, and says that it cannot learn XOR."""

import mcutrain

ROWS = [[0, 0], [0, 1], [1, 0], [1, 1]]
GATES = {"OR": [0, 1, 1, 1], "AND": [0, 0, 0, 1], "XOR": [0, 1, 1, 0]}


def learn(gate):
    model = mcutrain.train(ROWS, GATES[gate], model="perceptron", passes=50)
    return model.predict(ROWS).tolist(), model.training["notes"][-1]


if __name__ == "__main__":
    for gate in GATES:
        print(gate, *learn(gate))
