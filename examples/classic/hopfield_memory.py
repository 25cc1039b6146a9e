"""A Hopfield network recalls digits from noise, from a part, and after losing some weights."""

from dataclasses import replace

import numpy as np

import mcutrain
from mcutrain import glyphs
from mcutrain.program.fixedpoint import step
from mcutrain.program.graph import Program
from mcutrain.program.operations import Sweep


def memory(rule="margin", digits=range(10)):
    return mcutrain.train(glyphs()[list(digits)], model="hopfield", rule=rule)


def recalled(model, cues):
    """How many of the ten digits come back exactly."""
    return int((model.predict(cues) == glyphs()).all(axis=1).sum())


def partial_digits():
    """The lowest two rows are missing."""
    return np.where(np.arange(35) < 25, glyphs(), np.nan)


def damaged(model, share=0.1):
    sweep, scaled = model.program.layers[0], model.program.scaled
    kept = np.triu(np.random.default_rng(0).random(sweep.weights.shape) >= share)
    weaker = Sweep(scaled, sweep.weights * (kept | kept.T), sweep.bias, sweep.sweeps)
    return replace(model, program=Program(scaled, step(weaker)))


if __name__ == "__main__":
    print("Hebb's rule, three digits:", *memory("hebb", (0, 1, 4)).scores["summary"], sep="\n")
    print("Hebb's rule, ten digits:", memory("hebb").scores["summary"][0], sep="\n")
    model = memory()
    print("The margin rule:", *model.scores["summary"], sep="\n")
    print(f"From a part: {recalled(model, partial_digits())} of 10")
    print(f"With a tenth of the weights removed: {recalled(damaged(model), glyphs())} of 10")
