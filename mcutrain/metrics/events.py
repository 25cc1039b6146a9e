"""Events on a labelled stream: how many were found, missed, wrong and false, and how late."""

import numpy as np

from mcutrain.data.dataset import Rows
from mcutrain.model.records import EventScores
from mcutrain.program.operations import Ints

NO_EVENT = -1


def event_scores(
    events: Ints, labels: Rows, runs: Rows, window: int, lasting: bool = False
) -> EventScores:
    """`events` and `labels` have a class or `NO_EVENT` for each tick, and `runs` numbers the
    stretches that are one gesture, one bout of a `lasting` activity, or nothing.

    An event belongs to the labelled run that fills most of the window which it ends. A run's first
    event is found or wrong, and any other event is false.
    """
    is_labelled = labels != NO_EVENT
    firsts: dict[int, int] = {}
    counts = np.zeros(runs.max() + 1, np.intp)
    for tick in np.flatnonzero(events != NO_EVENT).tolist():
        recent = slice(max(tick + 1 - window, 0), tick + 1)
        if len(near := runs[recent][is_labelled[recent]]):
            run = int(near[0] + np.bincount(near - near[0]).argmax())
            firsts.setdefault(run, tick)
            counts[run] += 1
    owners, ticks = (np.array([*each], np.intp) for each in (firsts, firsts.values()))
    starts, stops = np.searchsorted(runs, owners), np.searchsorted(runs, owners, side="right")
    right = events[ticks] == labels[starts]
    delays = (ticks - (starts if lasting else stops - 1))[right]
    expected = len(np.unique(runs[is_labelled]))
    return EventScores(
        expected=expected,
        found=int(right.sum()),
        once=int((right & (counts[owners] == 1)).sum()),
        missed=expected - len(owners),
        wrong=int((~right).sum()),
        false=int(np.count_nonzero(events != NO_EVENT)) - len(owners),
        delay=float(np.median(delays)) if len(delays) else None,
        lasting=lasting,
    )
