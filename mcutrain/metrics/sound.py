"""How a sound model does on clips, each of which is pushed through it as a device would hear it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from mcutrain.data.sound.clips import Clips, Samples
from mcutrain.errors import McutrainError, quoted
from mcutrain.metrics.classes import scores_of_classes
from mcutrain.metrics.events import NO_EVENT
from mcutrain.model.columns import Readings
from mcutrain.model.model import Model
from mcutrain.model.records import EventScores, Scores
from mcutrain.program import simulator
from mcutrain.program.operations import Floats, Ints

_BLOCK_SAMPLES = 2**16
_FEWEST_WINDOWS = 2  # of a stream to verify: an emulator takes ten seconds over each
_TAIL_S = 0.5  # after a word, by when its event has come


@dataclass(frozen=True, eq=False)
class Hearing:
    """The `outputs` at each decision on one clip."""

    model: Model
    outputs: Ints

    @property
    def chances(self) -> Floats:
        """Each class's probability at each decision. The background has the rest."""
        log_odds = self.outputs[:, : len(self.model.classes)] * self.model.targets[0].scale
        total = np.logaddexp(np.logaddexp.reduce(log_odds, axis=1, keepdims=True), 0)
        chances: Floats = np.exp(log_odds - total)
        return chances

    @property
    def best(self) -> int:
        """The class with the most probability over the clip."""
        return int(self.chances.sum(axis=0).argmax())

    @property
    def events(self) -> list[int]:
        """In the order in which they came."""
        events = self.extra("event")
        return [int(event) for event in events if event != NO_EVENT]

    def extra(self, name: str) -> Floats:
        """One of the model's extras at each decision."""
        return np.asarray(self.model.extra(name, self.outputs))[:, 0]


def spots_words(model: Model) -> bool:
    """Whether a sound model gives an event for each word, and not a steady class or an alarm."""
    names = [extra.name for extra in model.extras]
    return "event" in names and "steady" not in names


def as_streamed(model: Model, samples: Samples) -> Samples:
    """A word between silences, or a lasting sound, repeated if it is shorter than the window."""
    if not spots_words(model):
        return np.pad(samples, (0, max(model.window - len(samples), 0)), "symmetric")
    tail = round(_TAIL_S * (model.schema.sound_rate or 0))
    return np.pad(samples, (model.window - model.program.hop, tail), "edge")


def some_streamed(model: Model, clips: Clips, count: int) -> Readings:
    """Clips from all over the data in one stream, a few windows long or with `count` of their
    samples, whichever is more."""
    wanted, parts = max(count, _FEWEST_WINDOWS * model.window), list[Samples]()
    for at in np.random.default_rng(0).permutation(len(clips)):
        if (left := wanted - sum(map(len, parts))) <= 0:
            break
        streamed = as_streamed(model, clips.samples[at][:left])
        parts.append(
            streamed[model.window - model.program.hop :]
            if parts and spots_words(model)
            else streamed
        )
    return np.concatenate(parts)[:, None].astype(np.float32)


def hear(model: Model, clips: Clips) -> Iterator[Hearing]:
    """Each clip after a reset."""
    streamer = simulator.Streamer(model.program)
    hop = model.program.hop
    for samples in clips.samples:
        stream, decisions = as_streamed(model, samples)[:, None], []
        streamer.reset()
        streamer.push(stream[: model.window - 1])
        for start in range(model.window - 1, len(stream), block := _BLOCK_SAMPLES // hop * hop):
            decisions.append(streamer.push(stream[start : start + block])[0][::hop].copy())
        yield Hearing(model, np.concatenate(decisions))


def sound_scores(model: Model, clips: Clips, how: str) -> Scores:
    """The accuracy over clips, the events of words, and how often an alarm is raised."""
    has_alarm = any(extra.name == "anomaly" for extra in model.extras)
    if clips.answers is None and not has_alarm:
        raise McutrainError(f"the names in {clips.name} give no classes to score. Try simulate.")
    heard, scores = list(hear(model, clips)), Scores(rows=len(clips), scored_on=how)
    if model.classes and clips.answers is not None:
        scores = scores_of_classes(model, clips, np.array([each.best for each in heard]), how)
        if spots_words(model):
            scores = replace(scores, events=_word_events(model, clips, heard))
    if not has_alarm:
        return scores
    alarms = [each.extra("anomaly") for each in heard]
    flagged, raised = float(np.concatenate(alarms).mean()), np.array([it.any() for it in alarms])
    lines = [f"An alarm in {raised.sum():,} of {how}, and in {flagged:.2%} of their decisions."]
    for code, label in enumerate(clips.classes if len(clips.classes) > 1 else ()):
        own = raised[clips.answers == code]
        lines.append(f"  {quoted(label)}: {own.sum():,} of {len(own):,}")
    return replace(scores, flagged=flagged, summary=lines)


def _word_events(model: Model, clips: Clips, heard: list[Hearing]) -> EventScores:
    """A clip's first event is found or wrong, and any other is false. An idle clip, or one of a
    word that the model never met, should have none."""
    expected = found = once = missed = false = 0
    for hearing, code in zip(heard, np.asarray(clips.answers), strict=True):
        label, events = clips.classes[code], hearing.events
        if label not in model.classes or label in (model.training.idle or ()):
            false += len(events)
            continue
        expected += 1
        false += len(events[1:])
        if not events:
            missed += 1
        elif events[0] == model.classes.index(label):
            found += 1
            if len(events) == 1:
                once += 1
    wrong = expected - found - missed
    return EventScores(
        expected=expected, found=found, once=once, missed=missed, wrong=wrong, false=false
    )
