"""A model of a sum also forecasts each of its components, but not a sine that it never met.

python examples/series/components.py
"""

import numpy as np

import mcutrain


def main():
    phase = 2 * np.pi * np.arange(10, 110) / 40
    signals = {
        "sine": np.sin(phase),
        "chirp": np.sin(np.sqrt(phase)),
        "stranger": np.sin(4 * phase),
    }
    series = signals["sine"] + signals["chirp"]
    errors = {}
    for window in (3, 12):
        model = mcutrain.train(series, window=window, transform="none")
        errors[window] = {name: mcutrain.evaluate(model, x)["rmse"] for name, x in signals.items()}
        figures = ", ".join(f"{name} {rmse:.5f}" for name, rmse in errors[window].items())
        print(f"RMSE with a window of {window}: {figures}")
    return errors


if __name__ == "__main__":
    main()
