"""From a class for each decision to one event for each gesture, word or change of activity.

These are steps of a push. A `candidate` is a class index, or `NO_EVENT`, at the rate of the hop.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mcutrain.metrics.events import NO_EVENT
from mcutrain.model.model import Result
from mcutrain.program import simulator
from mcutrain.program.graph import Program, Stream
from mcutrain.program.operations import (
    Combine,
    Constant,
    Input,
    Ints,
    Join,
    Lookup,
    Reduce,
    Rescale,
    State,
    Value,
    Where,
    Window,
)

_NONE = Constant(NO_EVENT)


@dataclass(frozen=True)
class Once:
    """An event comes once `agreeing` decisions in a row name one class. The next can come when
    `lockout` decisions have passed without such an agreement."""

    agreeing: int
    lockout: int

    extras = (Result("event"),)

    def lower(self, candidate: Value) -> tuple[list[Value], dict[State, Value]]:
        """The values of `extras`, and the state behind them."""
        agreed = candidate
        if self.agreeing > 1:
            agreed = Where(_is_settled(candidate, self.agreeing), candidate, _NONE)
        locked = State(0, self.lockout).labelled("lockout")
        left = Combine("subtract", locked, Constant(1))
        renewed = Where(Combine("at_least", agreed, Constant(0)), Constant(self.lockout), left)
        return [Where(locked, _NONE, agreed).labelled("event")], {locked: renewed}


@dataclass(frozen=True)
class Steady:
    """The steady class changes once `agreeing` decisions in a row name another. That is an event,
    unless `events`, which has an entry for each class, says `NO_EVENT`."""

    agreeing: int
    events: Sequence[int]

    extras = (Result("steady"), Result("event"))

    def lower(self, candidate: Value) -> tuple[list[Value], dict[State, Value]]:
        """The values of `extras`, and the state behind them."""
        # One is added, so that a reset leaves no class.
        before = State(0, len(self.events)).labelled("steady class plus one")
        named = Combine("add", candidate, Constant(1))
        now = Where(_is_settled(candidate, self.agreeing), named, before)
        event = Where(Combine("equal", now, before), _NONE, Lookup(now, [NO_EVENT, *self.events]))
        steady = Combine("subtract", now, Constant(1)).labelled("steady class")
        return [steady, event.labelled("event")], {before: now}


Debouncer = Once | Steady


def _is_settled(candidate: Value, decisions: int) -> Value:
    recent = Window(candidate, decisions).labelled("recent decisions")
    return Combine("equal", Reduce("min", recent), Reduce("max", recent))


def debounced(debouncer: Debouncer, candidates: Ints) -> Ints:
    """The debouncer's outputs for a run of candidates, as a device finds them."""
    top = int(candidates.max(initial=0))
    outputs, updates = debouncer.lower(Rescale(Input(1), NO_EVENT, top))
    unused = Rescale(Input(len(outputs)), 0, 0)
    program = Program(unused, unused, Stream(Join(outputs), Constant(1), updates))
    return simulator.Streamer(program).push(np.reshape(candidates, (-1, 1)))[0]
