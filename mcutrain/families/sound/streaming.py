"""A sound model's program: a run on a window of samples, and a push that gives the same."""

from collections.abc import Sequence
from dataclasses import dataclass

from mcutrain.families.series.debouncing import Debouncer, Steady
from mcutrain.families.sound.front_end import FrontEnd
from mcutrain.families.sound.network import Network
from mcutrain.metrics.events import NO_EVENT
from mcutrain.program.graph import Program, Stream
from mcutrain.program.operations import (
    Combine,
    Constant,
    Infer,
    Join,
    Lookup,
    Normalise,
    Reduce,
    State,
    Value,
    Where,
)
from mcutrain.program.operations.vectors import joined, part
from mcutrain.quantise.heads import softmax


@dataclass(frozen=True, eq=False)
class Events:
    """`candidate` is the class that one window suggests, if any, and `confidence` how likely."""

    confidence: Value
    candidate: Value
    debouncer: Debouncer

    @classmethod
    def of(
        cls, network: Network, kinds: Sequence[int], threshold: float, debouncer: Debouncer
    ) -> "Events":
        """A class needs a probability of `threshold`, beside the others and the background.
        `kinds` has the candidate that each class then makes."""
        chances = softmax(Join([network.scores, Constant(0)]), network.scale)
        confidence = Reduce("max", part(chances, range(len(kinds)))).labelled("confidence")
        is_sure = Combine("at_least", confidence, Constant(round(threshold * Normalise.ONE)))
        best = Lookup(Reduce("argmax", network.scores), kinds)
        return cls(
            confidence, Where(is_sure, best, Constant(NO_EVENT)).labelled("sound"), debouncer
        )


def program_of(
    front: FrontEnd,
    scaled: Value,
    levels: Value,
    answers: Sequence[Value],
    events: Events | None,
    hop: int,
) -> Program:
    """The outputs are `answers`, which are made from `levels`, and then the debouncer's. In a run,
    which has no past, nothing is debounced."""
    outputs, size = list(answers), sum(each.size for each in answers)
    if events:
        outputs.append(events.candidate)
        if isinstance(events.debouncer, Steady):
            outputs.append(Constant(NO_EVENT))
    output = joined(outputs)
    seen = State(0, front.window).labelled("samples seen")
    count = Combine("add", seen, Constant(1))
    ready = Combine("at_least", count, Constant(front.window)).labelled("ready")
    pushed: Value = Infer(front.pushed(hop), levels, output).labelled("answers")
    updates: dict[State, Value] = {seen: count}
    between = {}
    if events:
        extras, states = events.debouncer.lower(
            Where(ready, part(pushed, [size]), Constant(NO_EVENT))
        )
        pushed = joined([part(pushed, range(size)), *extras])
        updates, between = updates | states, {pushed.size - 1: NO_EVENT}
    return Program(scaled, output, Stream(pushed, ready, updates, front.window % hop, between))
