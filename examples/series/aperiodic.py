"""A series that never repeats, learnt from 16 examples with two hidden layers of five units.

python examples/series/aperiodic.py
"""

import numpy as np

import mcutrain


def main():
    phase = 2 * np.pi * np.arange(100) / 40
    series = np.sin(phase) + np.sin(np.sqrt(phase))
    series = (series - series.min()) / np.ptp(series)
    examples = series[:64].reshape(16, 4, 1)  # each is a recording: three inputs and the answer

    model = mcutrain.train(examples, window=3, hidden=(5, 5), test=series[61:])
    within, beyond = mcutrain.evaluate(model, series[:64])["rmse"], model.scores["rmse"]
    print(f"RMSE {within:.4f} over the training range, and {beyond:.4f} beyond it.")
    return within, beyond


if __name__ == "__main__":
    main()
