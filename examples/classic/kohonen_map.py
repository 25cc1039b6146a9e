"""A map finds clusters with no labels. Named afterwards, it reads noisy and partial digits."""

import numpy as np

import mcutrain
from mcutrain import glyphs, noisy_digits


def units_of_clusters():
    """The units of a 1-D map that each of three clouds of points lands on."""
    rng = np.random.default_rng(0)
    clouds = [rng.normal(centre, 0.4, (100, 2)) for centre in ([0, 0], [5, 1], [2, 6])]
    model = mcutrain.train(np.concatenate(clouds), model="som", grid=9)
    return [sorted(set(model.predict(cloud).tolist())) for cloud in clouds]


def digit_map():
    return mcutrain.train(noisy_digits(2000), model="som", grid=(8, 8))


def read_partial(model):
    """The ten digits with their lowest two rows missing."""
    return model.predict(np.where(np.arange(35) < 25, glyphs(), np.nan)).tolist()


def picture(model):
    layout = model.training["map"]
    labels = np.array(model.classes)[layout["labels"]].reshape(layout["shape"])
    return "\n".join(" ".join(map(str, row)) for row in labels)


if __name__ == "__main__":
    print("Units of each cloud:", *units_of_clusters())
    model = digit_map()
    print(picture(model))
    print(f"Noisy digits: {model.scores['accuracy']:.1%}. Partial digits: {read_partial(model)}")
