"""Gaussian units interpolate, classify, know what they have not seen, and forecast."""

import numpy as np

import mcutrain


def interpolation():
    """The worst error at twelve points of a sine, and between them."""
    knots, between = np.linspace(0, 6, 12)[:, None], np.linspace(0, 6, 200)[:, None]
    model = mcutrain.train(knots, np.sin(knots), model="rbf", ridge=0, width=0.6)
    return [np.abs(model.predict(x) - np.sin(x[:, 0])).max() for x in (knots, between)]


def rings():
    points = np.random.default_rng(0).normal(size=(600, 2))
    labels = np.where(np.hypot(*points.T) < 1.1, "inner", "outer")
    return mcutrain.train(points, labels, model="rbf", unknown=True)


def chaos():
    """The logistic map, which no linear model can forecast."""
    values = [0.3]
    for _ in range(600):
        values.append(3.9 * values[-1] * (1 - values[-1]))
    return mcutrain.train({"x": values}, model="rbf", window=2)


if __name__ == "__main__":
    print("Interpolation: off by {:.4f} at the points, {:.4f} between".format(*interpolation()))
    model = rings()
    print(f"Rings: {model.scores['accuracy']:.1%}; at (40, 0): {model.predict([40, 0])[0]}")
    print("Chaos: RMSE {rmse:.4f}; a linear model has {linear_rmse:.4f}".format(**chaos().scores))
