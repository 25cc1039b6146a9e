"""The bands through which a model hears, as a model of their own that takes one frame."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mcutrain.data.sound.clips import FULL_SCALE, SAMPLE, Samples
from mcutrain.model.model import Model, Result
from mcutrain.program.graph import Program
from mcutrain.program.operations import Floats, Input, Rescale, Spectrum

SHOWN_DB = 60  # below a picture's loudest band; quieter ones are drawn as silence
_CORNER_STEPS = 256  # in a bin


@dataclass(frozen=True, eq=False)
class Bands:
    """`model` gives a frame's level in each band, in dB from an arbitrary zero. Frames lie `stride`
    samples apart, and `centres_hz` has the middle of each band."""

    model: Model
    stride: int
    centres_hz: Floats

    @classmethod
    def of(cls, listener: Model) -> "Bands | None":
        """Those of a model of sound, and None for any other."""
        rate = listener.schema.sound_rate
        spectrum = next((it for it in listener.program.steps if isinstance(it, Spectrum)), None)
        if rate is None or spectrum is None:
            return None
        frame = Rescale(Input(spectrum.length), -FULL_SCALE, FULL_SCALE - 1)
        levels = Result("level", spectrum.bands, float(np.diff(spectrum.decibels([0, 1]))[0]))
        program = Program(frame, spectrum.replace(source=frame))
        model = Model(program, "regress", (SAMPLE,), (levels,), window=spectrum.length)
        centres_hz = spectrum.corners[1:-1] / _CORNER_STEPS * rate / spectrum.points
        return cls(model, spectrum.stride, centres_hz)

    def along(self, samples: Samples) -> Floats:
        """The levels of a clip, with a row for each frame."""
        padded = np.pad(samples, (0, max(self.model.window - len(samples), 0)))
        frames = sliding_window_view(padded, self.model.window)[:: self.stride]
        return np.asarray(self.model.predict(frames), np.float64).reshape(len(frames), -1)
