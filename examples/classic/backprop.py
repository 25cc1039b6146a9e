"""Textbook backprop: logistic units, momentum, and a stop at the validation minimum."""

import mcutrain
from mcutrain import noisy_digits

TEXTBOOK = {"activation": "logistic", "optimizer": "sgd", "learning_rate": 0.3, "momentum": 0.9}


def xor():
    return mcutrain.train("xor", hidden=4, weight_decay=0, **TEXTBOOK)


def digits():
    """With `patience`, the rows are split 60/20/20 for training, validation and the test."""
    rows = noisy_digits(1000, flipped=0.15)
    return mcutrain.train(rows, hidden=16, steps=1000, patience=5, weight_decay=0, **TEXTBOOK)


if __name__ == "__main__":
    print(f"XOR: {xor().scores['accuracy']:.0%}")
    model = digits()
    curve = model.training["curve"]
    print("step  training error  validation error")
    for row in zip(curve["steps"], curve["training"], curve["validation"], strict=True):
        print("{:4} {:15.1%} {:17.1%}".format(*row))
    print(f"Test accuracy: {model.scores['accuracy']:.1%}")
