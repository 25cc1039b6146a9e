"""A growing, seasonal series stays forecastable far beyond the range that it was trained on.

python examples/series/trend.py
"""

import numpy as np

import mcutrain


def main():
    month = np.arange(360)
    noise = np.random.default_rng(0).normal(0, 0.005, len(month))
    series = 100 * np.exp(month / 100 + 0.15 * np.sin(2 * np.pi * month / 12) + noise)
    past, future = series[:200], series[186:]
    print(f"Trained on values up to {past.max():.0f}, and tested up to {future.max():.0f}.")

    errors = {}
    for transform in ("difference", "log", "cbrt", "logistic", None):
        scores = mcutrain.train(past, window=14, transform=transform, test=future).scores
        errors[transform] = scores["rmse"]
        print(f"{transform or 'by validation':>14}: RMSE {scores['rmse']:.1f}")
    print(f"{'last value':>14}: RMSE {scores['baseline']:.1f}")
    return errors, scores["baseline"]


if __name__ == "__main__":
    main()
