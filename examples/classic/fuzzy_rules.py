"""A Sugeno system learns a fan's two regimes, and prints them as rules."""

import numpy as np

import mcutrain


def fan():
    """Below about 24 degrees the fan follows the humidity, and above it the temperature."""
    temperature, humidity = np.random.default_rng(0).uniform([10, 20], [38, 90], (600, 2)).T
    hot = 1 / (1 + np.exp(24 - temperature))
    speed = (1 - hot) * (100 + 4 * humidity) + hot * (40 * temperature)
    log = {"temperature": temperature, "humidity": humidity, "rpm": speed}
    return mcutrain.train(log, model="neurofuzzy", rules=2)


if __name__ == "__main__":
    model = fan()
    print(*model.training["rules"], sep="\n")
    print("RMSE {rmse:.1f} rpm; the mean alone gives {baseline:.0f}".format(**model.scores))
