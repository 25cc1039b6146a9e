"""A room's temperature and its heater's power give the next three temperatures.

python examples/series/multivariate.py
"""

import numpy as np

import mcutrain


def room(length, rng):
    """The heater is switched at random, and its warmth takes three steps to reach the sensor."""
    power = rng.choice([0.0, 500.0, 1000.0], length // 4).repeat(4)
    temperature = np.full(length, 18.0)
    for now in range(3, length):
        temperature[now] = 0.9 * temperature[now - 1] + 1.5 + power[now - 3] / 1000
    return {"power": power, "temperature": temperature + rng.normal(0, 0.02, length)}


def main():
    log = room(1200, np.random.default_rng(0))
    both = mcutrain.train(log, target="temperature", window=6, horizon=3).scores
    alone = mcutrain.train(log["temperature"], window=6, horizon=3).scores
    for with_power, without in zip(both["steps"], alone["steps"], strict=True):
        print(
            f"{with_power['step']} ahead: RMSE {with_power['rmse']:.3f} with the heater's power, "
            f"and {without['rmse']:.3f} without it."
        )
    return both["steps"], alone["steps"]


if __name__ == "__main__":
    main()
