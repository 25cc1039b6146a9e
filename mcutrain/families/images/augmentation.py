"""Varied copies of training images: shifted, turned, zoomed and noisy."""

from dataclasses import dataclass

import numpy as np

from mcutrain.nn.convolution import to_rows
from mcutrain.nn.graph import (
    Matrix,
    Shape,
)

_IMAGES_PER_WARP = 8  # as many times quicker, and a batch still sees several warps


@dataclass(frozen=True)
class Augmentation:
    """The most `shift` in pixels, `rotation` in degrees and `zoom` as a share, each way.

    `noise` is the deviation of Gaussian noise, on pixels that run from 0 to 1.
    """

    shape: Shape
    shift: float = 0.0
    rotation: float = 0.0
    zoom: float = 0.0
    noise: float = 0.0

    def __call__(self, images: Matrix, rng: np.random.Generator) -> Matrix:
        if self.shift or self.rotation or self.zoom:
            images = self._warped(images, rng)
        if self.noise:
            noise = rng.standard_normal(images.shape[::-1], np.float32).T
            images = (images + noise * np.float32(self.noise)).clip(0, 1)
        return images

    def _warped(self, images: Matrix, rng: np.random.Generator) -> Matrix:
        """Bilinear resampling. A few images share a warp, so that their pixels move together."""
        height, width, channels = self.shape
        warps = -(-len(images) // _IMAGES_PER_WARP)
        grouped = np.resize(images, (warps, _IMAGES_PER_WARP, height * width, channels))
        pixels = grouped.transpose(2, 0, 3, 1).reshape(height * width * warps, -1)
        (top, left), (down, across) = self._sources(warps, rng)
        corner = (top * width + left) * warps + np.arange(warps)
        down, across = (
            each.repeat(pixels.shape[1]).reshape(pixels.shape) for each in (down, across)
        )

        def line(starts: np.ndarray) -> Matrix:
            ends = (pixels.take(starts.ravel() + at, axis=0, mode="clip") for at in (0, warps))
            return _between(next(ends), next(ends), across)

        warped = _between(line(corner), line(corner + width * warps), down)
        planes = warped.reshape(-1, warps, channels, _IMAGES_PER_WARP).swapaxes(1, 2)
        return to_rows(planes.reshape(height * width, channels, -1))[: len(images)]

    def _sources(self, warps: int, rng: np.random.Generator) -> tuple[np.ndarray, Matrix]:
        """The whole and the fractional part of where each pixel comes from: (2, pixel, warp).

        Beyond an edge the edge goes on, so any background stays as it is.
        """
        last = np.array(self.shape[:2], np.float32)[:, None, None] - 1
        turn, stretch, shift = rng.uniform(-1, 1, (3, 2, warps))
        angles = np.radians(self.rotation * turn[0])
        cosine, sine = np.cos(angles), np.sin(angles)
        maps = np.array([[cosine, -sine], [sine, cosine]]) * (1 + self.zoom * stretch)[:, None]
        centred = np.indices(self.shape[:2], np.float32).reshape(2, -1).T - last.ravel() / 2
        places = centred @ maps.astype(np.float32)
        places += last / 2 + (self.shift * shift[:, None]).astype(np.float32)
        places = np.minimum(np.maximum(places, 0), last)
        whole = np.floor(places)
        return whole.astype(np.intp), places - whole


def _between(start: Matrix, end: Matrix, share: Matrix) -> Matrix:
    """Linear interpolation, which overwrites `end`."""
    end -= start
    end *= share
    end += start
    return end
