"""For a missing reading a device uses its forecast, and the host both sides of the gap.

python examples/series/gaps.py
"""

import numpy as np

import mcutrain


def main():
    rng = np.random.default_rng(0)
    phase = 2 * np.pi * np.arange(2000)
    truth = np.sin(phase / 40) + np.sin(phase / 100) + rng.normal(0, 0.02, len(phase))
    readings = truth.copy()
    for start in rng.integers(50, len(truth), 40):
        readings[start : start + rng.integers(1, 9)] = np.nan
    model = mcutrain.train(readings[:1000], window=16)

    lost = 1000 + np.flatnonzero(np.isnan(readings[1000:]))
    latest = np.maximum.accumulate(np.where(np.isnan(readings), 0, np.arange(len(readings))))
    estimates = {
        "holding the last value": readings[latest[lost]],
        "the device's forecast": mcutrain.simulate(model, readings).columns["prediction"][lost - 1],
        "fill": mcutrain.fill({"x": readings}).values["x"][lost],
    }
    errors = [np.sqrt(np.mean((each - truth[lost]) ** 2)) for each in estimates.values()]
    for name, rmse in zip(estimates, errors, strict=True):
        print(f"RMSE {rmse:.3f} on {len(lost)} missing readings by {name}.")
    return errors


if __name__ == "__main__":
    main()
