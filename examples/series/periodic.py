"""Two past values give the next one of a sum of two sines, learnt from 40 examples.

python examples/series/periodic.py
"""

import numpy as np

import mcutrain


def main():
    phase = 2 * np.pi * np.arange(200)
    series = np.sin(phase / 40) + np.sin(phase / 100)
    series = (series - series.min()) / np.ptp(series)
    examples = series[:120].reshape(40, 3, 1)  # each is a recording: two inputs and the answer

    model = mcutrain.train(examples, window=2, test=series[118:])
    within, beyond = mcutrain.evaluate(model, series[:120])["rmse"], model.scores["rmse"]
    print(f"RMSE {within:.4f} over the training range, and {beyond:.4f} beyond it.")
    return within, beyond


if __name__ == "__main__":
    main()
