"""How a sound model does on clips, each of which is pushed through it as a device would hear it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mcutrain.data.sound.clips import Clips, Samples
from mcutrain.errors import McutrainError, counted, quoted
from mcutrain.metrics.classes import scores_of_classes
from mcutrain.metrics.events import NO_EVENT, event_scores
from mcutrain.model.columns import Readings
from mcutrain.model.model import Model
from mcutrain.model.records import EventScores, Scores
from mcutrain.program import simulator
from mcutrain.program.operations import Floats, Ints

_BLOCK_SAMPLES = 2**16  # pushed at a time, since each has a row of outputs
_FEWEST_WINDOWS = 2  # of a stream to verify: enough for a word, at some seconds in an emulator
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
    for samples in clips.samples:
        yield _hearing(model, streamer, as_streamed(model, samples))


def _hearing(model: Model, streamer: simulator.Streamer, stream: Samples) -> Hearing:
    ticks, decisions = np.arange(model.window - 1, len(stream), model.program.hop), []
    streamer.reset()
    for start in range(0, len(stream), _BLOCK_SAMPLES):
        outputs, _ = streamer.push(stream[start : start + _BLOCK_SAMPLES, None])
        decisions.append(outputs[ticks[(ticks >= start) & (ticks < start + len(outputs))] - start])
    return Hearing(model, np.concatenate(decisions))


def sound_scores(model: Model, clips: Clips, how: str) -> Scores:
    """The accuracy over clips, the events of words, and how often an alarm is raised."""
    has_alarm = any(extra.name == "anomaly" for extra in model.extras)
    if spots_words(model) and not clips.tracks and not _are_known(model, clips).all():
        return _scores_with_other_sounds(model, clips, how)
    if clips.answers is None and not has_alarm:
        raise McutrainError(f"the names in {clips.name} give no classes to score. Try simulate.")
    heard, scores = list(hear(model, clips)), Scores(rows=len(clips), scored_on=how)
    if model.classes and clips.answers is not None:
        scores = scores_of_classes(model, clips, np.array([each.best for each in heard]), how)
        if clips.tracks:
            scores = replace(scores, events=_track_events(model, clips))
        elif spots_words(model):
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


def _are_known(model: Model, clips: Clips) -> NDArray[np.bool_]:
    """Whether each clip is of one of the model's classes."""
    if clips.answers is None:
        return np.zeros(len(clips), np.bool_)
    return np.array([clips.classes[code] in model.classes for code in clips.answers], np.bool_)


def _scores_with_other_sounds(model: Model, clips: Clips, how: str) -> Scores:
    """Other words and noise have no right class, so a spotter is judged by its events in them."""
    known = _are_known(model, clips)
    others, scores = clips.take(~known), Scores(rows=len(clips), scored_on=how)
    events = Counter(event for each in hear(model, others) for event in each.events)
    seconds = sum(map(len, others.samples)) / clips.rate
    line = (
        f"{counted(events.total(), 'event')} in {counted(len(others), 'clip')} ({seconds:,.0f} s) "
        "whose names give none of the model's classes"
    )
    counts = [f"{quoted(model.classes[at])} {count:,}" for at, count in events.most_common()]
    lines = [f"{line}: {', '.join(counts)}." if counts else f"{line}."]
    if counts:
        lines.append("If those hold no keyword, train with such sounds as a class `unknown`.")
    if known.any():
        own = clips.take(known)
        codes = [model.classes.index(own.classes[code]) for code in np.asarray(own.answers)]
        own = replace(own, classes=model.classes, answers=np.array(codes, np.intp))
        heard, how = list(hear(model, own)), f"the {len(own):,} with a known class, of {how}"
        scores = scores_of_classes(model, own, np.array([each.best for each in heard]), how)
        found = _word_events(model, own, heard)
        scores = replace(scores, events=replace(found, false=found.false + events.total()))
    return replace(scores, summary=lines)


def _track_events(model: Model, clips: Clips) -> EventScores:
    """Each recording is heard whole, so an event outside its labels counts as false."""
    streamer, answers = simulator.Streamer(model.program), iter(np.asarray(clips.answers))
    idle, hop = model.training.idle or (), model.program.hop
    lead = model.window - hop if spots_words(model) else 0
    events, labels, starts = [], [], []
    for sound, spans in clips.tracks:
        stream = as_streamed(model, sound)
        events.append(np.full(len(stream), NO_EVENT, np.int16))
        events[-1][model.window - 1 :: hop] = _hearing(model, streamer, stream).extra("event")
        labels.append(np.full(len(stream), NO_EVENT, np.int16))
        starts.append(np.zeros(len(stream) + 1, np.bool_))
        starts[-1][0] = True
        for span in spans:
            label = clips.classes[next(answers)]
            if label in model.classes and label not in idle:
                labels[-1][lead + span.start : lead + span.stop] = model.classes.index(label)
                starts[-1][[lead + span.start, lead + span.stop]] = True
    runs = np.concatenate([each[:-1] for each in starts]).cumsum()
    return event_scores(
        np.concatenate(events), np.concatenate(labels), runs, model.window, not spots_words(model)
    )


def _word_events(model: Model, clips: Clips, heard: list[Hearing]) -> EventScores:
    """A clip's first event is found or wrong, and any other is false. An idle clip should have
    none."""
    expected = found = once = missed = false = 0
    for hearing, code in zip(heard, np.asarray(clips.answers), strict=True):
        label, events = clips.classes[code], hearing.events
        if label in (model.training.idle or ()):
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
