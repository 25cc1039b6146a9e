"""Missing readings as a sign of a dead sensor or a loose wire.

A backlog rises with each missing reading and falls with each real one. It alarms from a limit on,
so a wire that loses most readings alarms as steadily as one that loses all.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.series.series import runs
from mcutrain.families.series.limits import ONE, TOP, limit_of, reached
from mcutrain.program.operations import Combine, Constant, Rescale, State, Value, Where

_SHORTEST_RUN = 4  # of missing readings that alarms; a bus often drops one or two
_ROUTINE_GAPS, _ROUTINE_SHARE = 5, 0.9  # so many gaps show that all but the longest are normal
_LONGEST_CHANCE_RUN = 32  # readings that are lost at random never pile up higher
_RECOVERY_MARGIN = 2  # the real readings of training could work off so many times its backlog


@dataclass(frozen=True, eq=False)
class Gaps:
    """A backlog of `run` alarms, and each real reading takes `recovery` off it."""

    run: int
    recovery: int

    @classmethod
    def fit(cls, absent: NDArray[np.bool_], share: float) -> "Gaps":
        """A `run` of twice the backlog that is routine, such as a weekend's. It is longer if
        readings are lost so often that chance would reach that in more than `share` of gaps."""
        missing = int(absent.sum())
        recovery = max(-(-_RECOVERY_MARGIN * missing // max(len(absent) - missing, 1)), 1)
        total = np.cumsum(np.where(absent, 1, -recovery))
        backlog = total - np.minimum.accumulate(np.minimum(total, 0))
        stretches = runs((backlog > 0).astype(np.intp))
        peaks = np.array([backlog[each].max() for each in stretches if backlog[each.start]])
        if len(peaks) < _ROUTINE_GAPS:
            return cls(_SHORTEST_RUN, recovery)
        routine = int(np.quantile(peaks, _ROUTINE_SHARE, method="lower"))
        by_chance = limit_of(np.minimum(peaks, routine), 1 / (1 - _ROUTINE_SHARE), share)
        by_chance = min(np.ceil(by_chance), _LONGEST_CHANCE_RUN)
        return cls(max(_SHORTEST_RUN, 2 * routine, int(by_chance)), recovery)

    def lower(self, absent: Value, span: int) -> tuple[State, Value, Value]:
        """The backlog before this reading and after it, and its score. However long a gap was,
        `span` real readings clear the backlog."""
        before = State(0, max(span, self.run)).labelled("backlog")
        change = Where(absent, Constant(1), Constant(-self.recovery))
        after = Rescale(Combine("add", before, change), 0, before.high).labelled("missing run")
        score = Rescale(after, 0, TOP * self.run // ONE, multiplier=-(-ONE // self.run))
        return before, after, score.labelled("gap score")

    def held(self, score: Value, backlog: Value) -> tuple[Value, dict[State, Value]]:
        """A window's `score`, and the state behind it. Through a long gap that is routine it keeps
        its last value, as the window is then of stand-ins. Any other long gap alarms anyway."""
        if self.run == _SHORTEST_RUN:
            return score, {}
        before = State(0, TOP).labelled("held score")
        held = Where(reached(backlog, _SHORTEST_RUN), before, score)
        return held, {before: held}
