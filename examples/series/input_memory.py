"""A device takes one reading per step and remembers the window itself.

python examples/series/input_memory.py

`simulate` pushes readings one by one, as `NAME_push` does. `predict` takes whole windows.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import mcutrain


def main():
    model = mcutrain.train("sines", window=8)
    readings = np.random.default_rng(0).normal(0, 0.05, 500).cumsum()

    pushed = mcutrain.simulate(model, readings).columns["prediction"]
    windowed = model.predict(sliding_window_view(readings, 8))
    waited, equal = list(pushed).count(None), int((pushed[7:] == windowed).sum())
    print(
        f"Not ready for {waited} readings; then {equal} of {len(windowed)} results are identical."
    )
    return waited, equal, len(windowed)


if __name__ == "__main__":
    main()
