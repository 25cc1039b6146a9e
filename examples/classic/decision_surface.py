"""One unit with weights [1, 1] and bias -1, over a grid of 201 x 201 inputs.

python examples/classic/decision_surface.py [surface.png]      (needs the `plot` extra)
"""

import sys

import numpy as np

import mcutrain

AXIS = np.linspace(-1, 1, 201)


def surface(activation):
    unit = {"weights": [[1, 1]], "bias": [-1], "activation": activation}
    network = {"inputs": {"x1": [-1, 1], "x2": [-1, 1]}, "layers": [unit]}
    x1, x2 = np.meshgrid(AXIS, AXIS)
    model = mcutrain.train(network, model="handset")
    return model.predict({"x1": x1.ravel(), "x2": x2.ravel()}).reshape(x1.shape)


def plot(path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 3), layout="constrained")
    for axes, activation in zip(figure.subplots(1, 3), ("step", "sign", "logistic"), strict=True):
        figure.colorbar(axes.pcolormesh(AXIS, AXIS, surface(activation)))
        axes.set(title=activation, xlabel="x1", ylabel="x2")
    figure.savefig(path)
    print(f"Wrote {path}")


if __name__ == "__main__":
    print(f"The unit is on at {surface('step').sum():,.0f} of {AXIS.size**2:,} points.")
    plot(sys.argv[1] if len(sys.argv) > 1 else "surface.png")
