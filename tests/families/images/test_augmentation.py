"""Augmentation moves images no further than it is asked to, and mixes none of them up."""

import numpy as np
import pytest

from mcutrain.families.images.augmentation import Augmentation

SHAPE = (21, 31, 1)


def moved_dots(**options):
    """Where a dot 8 pixels right of the middle lands, as (down, across) from the middle."""
    images = np.zeros((400, *SHAPE[:2]), np.float32)
    images[:, 10, 23] = 1
    moved = Augmentation(SHAPE, **options)(images.reshape(400, -1), np.random.default_rng(0))
    places = np.indices(SHAPE[:2]).reshape(2, -1) - [[10], [15]]
    return places @ moved.T / moved.sum(axis=1)


def test_shifts_fill_their_range():
    down, across = moved_dots(shift=2)
    assert 1.8 < np.abs(down).max() <= 2.01
    assert 1.8 < np.abs(across - 8).max() <= 2.01


def test_rotation_is_about_the_middle():
    down, across = moved_dots(rotation=30)
    assert np.hypot(down, across) == pytest.approx(8, abs=0.1)
    assert 25 < np.degrees(np.abs(np.arctan2(down, across))).max() < 31


def test_each_image_and_channel_keeps_its_own_background():
    colours = np.random.default_rng(0).random((13, 3), np.float32)
    images = np.tile(colours, 20)
    moved = Augmentation((4, 5, 3), 3, 45, 0.3)(images, np.random.default_rng(0))
    assert moved == pytest.approx(images)


def test_noise_has_the_deviation_asked_for_and_leaves_the_original():
    images = np.full((20, 651), 0.5, np.float32)
    noisy = Augmentation(SHAPE, noise=0.1)(images, np.random.default_rng(0))
    assert noisy.std() == pytest.approx(0.1, rel=0.05)
    assert (images == 0.5).all()
