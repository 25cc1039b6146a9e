"""An alarm at a sound unlike any healthy one, by each band's level and unsteadiness in a window."""

from dataclasses import dataclass

import numpy as np

from mcutrain.data.dataset import spread
from mcutrain.data.sound.clips import Clips
from mcutrain.errors import McutrainError
from mcutrain.families.series.limits import ONE, promise, reached
from mcutrain.families.series.novelty import Novelty
from mcutrain.families.sound.front_end import FrontEnd
from mcutrain.program import simulator
from mcutrain.program.operations import Summary, Value
from mcutrain.program.operations.vectors import part

_FEWEST_WINDOWS = 20  # with fewer, held-out windows say nothing of where the limit lies
_MOST_WINDOWS = 6000  # more make the fit slower and the states no better
_CHECKS_PER_WINDOW = 4  # as often as the device decides
_LEAST_CHANGE = 0.5  # in levels: however steady the training was, 0.4 dB is no fault


@dataclass(frozen=True, eq=False)
class Alarm:
    """`values` are the anomaly's score and its flag. The `note` says how often it may be false."""

    values: list[Value]
    note: str

    @classmethod
    def fit(cls, front: FrontEnd, levels: Value, clips: Clips, share: float, seed: int) -> "Alarm":
        """With a limit at which about `share` of healthy windows alarm."""
        summary = Summary(levels, front.bands, 1).labelled("band statistics")
        statistics = part(summary, range(2 * front.bands))  # the sums, and the spreads about them
        windows, ends, passed = [], [], 0
        for frames in (front.along(each) for each in clips.samples if len(each) >= front.window):
            for end in range(front.frames, len(frames) + 1, front.frames // _CHECKS_PER_WINDOW):
                windows.append(frames[end - front.frames : end].ravel())
                ends.append(passed + end)
            passed += len(frames)
        independent = passed // front.frames
        if independent < _FEWEST_WINDOWS:
            raise McutrainError(
                f"an alarm needs {_FEWEST_WINDOWS} seconds of healthy sound to train on, in clips "
                f"of a second or more, and {clips.name} has {independent}. Record for longer."
            )
        some = spread(len(ends), _MOST_WINDOWS)
        rows = simulator.trace([statistics], np.array([windows[at] for at in some]), levels)[0]
        floors = np.full(statistics.size, _LEAST_CHANGE * front.frames)
        novelty = Novelty.fit(rows, floors, np.array(ends)[some], front.frames, share, seed)
        score = novelty.lower(statistics).labelled("anomaly score")
        note = promise(novelty.seen, novelty.independent, "windows", is_timed=True)
        return cls([score, reached(score, ONE).labelled("anomaly")], note)
