"""One sign unit finds where a sine exceeds 0.5. Three find where its magnitude does."""

import numpy as np

import mcutrain

SIGNAL = np.sin(2 * np.pi * 0.05 * np.arange(21))
THRESHOLD = [([[1]], [-0.5])]
BAND = [([[1], [-1]], [-0.5, -0.5]), ([[1, 1]], [1])]


def respond(layers):
    layers = [{"weights": weights, "bias": bias, "activation": "sign"} for weights, bias in layers]
    model = mcutrain.train({"inputs": {"sample": [-1, 1]}, "layers": layers}, model="handset")
    return model.predict({"sample": SIGNAL})


if __name__ == "__main__":
    print("sample  threshold  band")
    for row in zip(SIGNAL, respond(THRESHOLD), respond(BAND), strict=True):
        print("{:6.2f} {:+10.0f} {:+5.0f}".format(*row))
