"""What sounds train: a keyword spotter, a classifier of lasting sounds, or a machine's alarm."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mcutrain.data.dataset import Dataset, spread
from mcutrain.data.matching import match
from mcutrain.data.opened import Request
from mcutrain.data.readers import open_sounds
from mcutrain.data.sound.clips import Clips, Samples
from mcutrain.data.sound.splits import grouped, split_clips
from mcutrain.data.splits import Split
from mcutrain.errors import McutrainError, UsageError, counted, listed
from mcutrain.families.family import Family, Fit
from mcutrain.families.series import anomaly
from mcutrain.families.series.debouncing import Once, Steady
from mcutrain.families.series.events import idle_classes
from mcutrain.families.series.limits import FALSE_ALARMS
from mcutrain.families.series.options import StreamOptions
from mcutrain.families.sound.alarm import Alarm
from mcutrain.families.sound.front_end import DECIBELS_PER_LEVEL, FRAMES_PER_S, FrontEnd
from mcutrain.families.sound.network import Network, SoundLearner
from mcutrain.families.sound.noises import Noises, Signal, normalised
from mcutrain.families.sound.scenes import ScenePlayer, Word, frame_decibels
from mcutrain.families.sound.streaming import Events, program_of
from mcutrain.families.source import Source
from mcutrain.files import file_name
from mcutrain.metrics.events import NO_EVENT
from mcutrain.model.model import Model, Result
from mcutrain.model.records import Training
from mcutrain.options import flag, option
from mcutrain.program.operations import Normalise, Reduce, Value
from mcutrain.progress import Progress

_FRAMES, _MOST_FRAMES = 48, 100  # a window of about one second, and of two for long phrases
_AFTER_A_WORD = 8  # frames of a window that lie past the word's end, at the least
_LONGEST_WORD_CLIP_S = (
    2.5  # people record words in clips of 1 or 2 s, and lasting sounds for longer
)
_STEADY_DB = 9  # between a clip's loud and its quiet frames; a word has pauses around it
_JUDGED_CLIPS = 300  # enough for a median or a ninth decile
_AGREEING_WORDS = 3  # decisions. With two, a word's start can fire too, and more lose new voices
_LOCKOUT_FRAMES = 8  # bridges a dip within one word, yet the next word can follow at once
_SETTLING_FRAMES = 36  # most of a window, so that one which holds two sounds settles on neither
# Fewer steps leave even a small set unlearnt, and more would take training past a minute.
_LEAST_STEPS, _MOST_STEPS, _STEPS_PER_S = 1800, 5000, 6
_FRAMES_PER_STEP = 100  # of freshly mixed sound, so that a window is seldom drawn twice


@dataclass(frozen=True)
class _Defaults:
    hop_frames: int
    threshold: float
    filters: tuple[int, ...]


# A word is complete for 14 frames, so for three hops. It must be likelier than all else.
# Its filters keep the firmware under 64 kB.
_FOR_WORDS = _Defaults(4, 0.5, (12, 40, 48, 56))
# Lasting sounds change slowly, and similar ones share their probability.
_FOR_LASTING = _Defaults(12, 0.4, (32, 32, 32))


def _defaults(lasting: bool) -> _Defaults:
    return _FOR_LASTING if lasting else _FOR_WORDS


@dataclass(frozen=True, kw_only=True)
class Sound(StreamOptions, Family):
    """`--model sound`, which sound files get without asking, and its options."""

    name = "sound"
    learns_windows = False

    rate: int | None = option(
        None,
        "Samples a second on the device [the files', up to 16000].",
        kind=int,
        low=1000,
        high=48_000,
    )
    lasting: str | None = option(
        None, "The sounds go on, unlike words [by the clips].", kind=str, choices=("yes", "no")
    )
    bands: int | None = option(
        None, "Bands of the spectrum [24, or 32 above 11 kHz].", kind=int, low=4, high=64
    )
    spacing: str = option("mel", "How the bands are spaced.", choices=("mel", "linear"))
    hop: int | None = option(
        None,
        "Samples between decisions [80 ms, or 240 ms if sounds last].",
        kind=int,
        low=1,
        high=48_000,
    )
    threshold: float | None = option(
        None,
        "The probability that an event needs [0.5, or 0.4 if sounds last].",
        kind=float,
        low=0.01,
        high=0.99,
    )
    anomaly: bool = option(False, "Also raise an alarm at sounds unlike those trained on.")
    filters: tuple[int, ...] = option(
        (),
        "Filters of each convolution [12,40,48,56, or 32,32,32 if sounds last].",
        kind=int,
        low=1,
        high=512,
    )
    steps: int | None = option(None, "Training steps [by the data].", kind=int, low=1, high=100_000)

    def __post_init__(self) -> None:
        if self.false_alarms is not None and not self.anomaly:
            raise UsageError("--false-alarms needs --anomaly.")
        if self.anomaly and self.lasting == "no":
            raise UsageError("--anomaly is for sounds that last.")

    def prepare(self, source: Source, seed: int) -> Split:
        """The clips at the model's rate, split by file or by speaker."""
        for name in ("target", "features", "ignore", "missing", "size"):
            if getattr(source, name) is not None:
                raise UsageError(f"{flag(name)} does not apply to sound.")
        if source.task == "regress":
            raise UsageError("sounds have classes, or an alarm with --anomaly, but no quantity.")
        named = source.choices.named_classes
        clips = open_sounds(
            Request(source.data, source.answers, named_classes=named, rate=self.rate)
        )
        if clips.answers is None and not self.anomaly:
            raise McutrainError(
                f"{clips.name} has no classes. Give each its own folder, or start each name with "
                "it, as in yes_anna_1.wav. For the sound of a healthy machine, use --anomaly."
            )
        if source.test is None:
            return split_clips(grouped(clips, source.group), seed)
        held = match(clips, *source.test if isinstance(source.test, tuple) else [source.test])
        return Split(
            clips.take(slice(None)), held, f"{counted(len(held), 'clip')} of {file_name(held.name)}"
        )

    def fit(self, dataset: Dataset, seed: int, progress: Progress) -> Fit:
        """The front end, and a network or an alarm or both on its levels."""
        if not isinstance(dataset, Clips):
            raise UsageError(f"--model sound needs sound files, and {dataset.name} is a table.")
        clips, idle = dataset, idle_classes(dataset.classes, self.idle)
        kinds = [NO_EVENT if label in idle else at for at, label in enumerate(clips.classes)]
        events_only = clips
        if clips.answers is not None and len(idle) < len(kinds):
            events_only = clips.take(np.array(kinds)[clips.answers] != NO_EVENT)
        lasting = self.lasting == "yes" or self.anomaly
        if self.lasting is None and not self.anomaly:
            lasting = _are_lasting(events_only.samples, clips.rate)
        front = self._front_end(events_only, lasting)
        hop = self._hop(front, lasting)
        scaled = front.scaled(front.window)
        levels = front.levels(scaled)
        notes = [
            f"Sound at {clips.rate:,} Hz: {front.bands} bands every 20 ms, and a decision on "
            f"{front.window / clips.rate:.2f} s of them every {1000 * hop / clips.rate:.0f} ms."
        ]

        events, training = None, Training(holds_rows=False)
        results: dict[Result, Value] = {}
        if clips.classes:
            network = self._network(front, levels, clips, kinds, lasting, seed, progress)
            events = self._events(network, kinds, lasting, hop // front.stride)
            results[Result("label", len(kinds), network.scale)] = network.scores
            results[Result("confidence", scale=1 / Normalise.ONE)] = events.confidence
            training = replace(network.training, idle=idle)
            notes.append(_kind_note(clips, lasting, idle))
        else:
            results[Result("level_db", scale=DECIBELS_PER_LEVEL)] = Reduce("max", levels)
        if self.anomaly:
            share = self.false_alarms or FALSE_ALARMS
            alarm = Alarm.fit(front, levels, clips, share, seed)
            results |= zip(anomaly.EXTRAS, alarm.values, strict=True)
            notes.append(alarm.note)
        target, *extras = results
        model = Model(
            program=program_of(front, scaled, levels, list(results.values()), events, hop),
            task=clips.task,
            features=clips.features,
            targets=(target,),
            classes=clips.classes,
            extras=(*extras, *(events.debouncer.extras if events else ())),
            window=front.window,
            training=training,
        )
        return Fit(model, tuple(notes))

    def _front_end(self, clips: Clips, lasting: bool) -> FrontEnd:
        frames = _FRAMES
        if not lasting:
            some = (clips.samples[at] for at in spread(len(clips), _JUDGED_CLIPS))
            lengths = [it.stop - it.start for it in (Word.of(each, clips.rate, 0) for each in some)]
            needed = np.quantile(lengths, 0.9) * FRAMES_PER_S / clips.rate + _AFTER_A_WORD
            frames = int(np.clip(needed, _FRAMES, _MOST_FRAMES))
        front = FrontEnd(clips.rate, frames, self.bands or 0, self.spacing)
        if front.bands > front.points // 4:
            raise UsageError(f"at {clips.rate:,} Hz, --bands can be {front.points // 4} at most.")
        return replace(
            front, bands=self.bands or min(front.points // 4, 24 if front.points <= 256 else 32)
        )

    def _hop(self, front: FrontEnd, lasting: bool) -> int:
        if self.hop is None:
            return _defaults(lasting).hop_frames * front.stride
        most = front.frames if lasting else 2 * _FOR_WORDS.hop_frames
        if self.hop % front.stride or self.hop > most * front.stride:
            raise UsageError(
                f"--hop must be a multiple of {front.stride:,} samples, which is one frame, up to "
                f"{most * front.stride:,}."
            )
        return self.hop

    def _network(
        self,
        front: FrontEnd,
        levels: Value,
        clips: Clips,
        kinds: list[int],
        lasting: bool,
        seed: int,
        progress: Progress,
    ) -> Network:
        rng, labels = np.random.default_rng(seed), np.asarray(clips.answers).tolist()
        seconds = sum(map(len, clips.samples)) / clips.rate
        steps = self.steps or int(np.clip(_STEPS_PER_S * seconds, _LEAST_STEPS, _MOST_STEPS))
        frames = min(steps, 2 * _MOST_STEPS) * _FRAMES_PER_STEP
        if lasting:
            stage = ScenePlayer(front, Noises(clips.rate, [], [], rng), rng)
            scenes = stage.of_lasting(clips.samples, labels, frames, progress)
        else:
            words, backgrounds = _words_and_backgrounds(clips, kinds)
            noises = Noises(clips.rate, [word.sound for word in words], backgrounds, rng)
            scenes = ScenePlayer(front, noises, rng).of_words(words, frames, progress)
        learner = SoundLearner(front, levels, scenes, len(kinds), lasting)
        return learner.fit(self.filters or _defaults(lasting).filters, steps, rng, progress)

    def _events(self, network: Network, kinds: list[int], lasting: bool, frames: int) -> Events:
        """`frames` lie between two decisions."""
        threshold = self.threshold or _defaults(lasting).threshold
        if lasting:
            steady = Steady(max(round(_SETTLING_FRAMES / frames), 1), kinds)
            return Events.of(network, range(len(kinds)), threshold, steady)
        agreeing = max(_AGREEING_WORDS * _FOR_WORDS.hop_frames // frames, 1)
        return Events.of(network, kinds, threshold, Once(agreeing, -(-_LOCKOUT_FRAMES // frames)))


def _are_lasting(clips: Sequence[Samples], rate: int) -> bool:
    """Whether most clips are long, or as loud at their ends as in their middles."""
    some = [clips[at] for at in spread(len(clips), _JUDGED_CLIPS)]
    if np.median(list(map(len, some))) > _LONGEST_WORD_CLIP_S * rate:
        return True
    ranges = [np.ptp(np.quantile(frame_decibels(it, rate), [0.05, 0.95])) for it in some]
    is_short = np.median(list(map(len, some))) < rate / 2  # as a beep is, however steady
    return bool(np.median(ranges) < _STEADY_DB and not is_short)


def _words_and_backgrounds(clips: Clips, kinds: list[int]) -> tuple[list[Word], list[Signal]]:
    """An idle class's clips that have no pauses are mixed in behind the words too."""
    words, backgrounds = [], []
    for samples, label in zip(clips.samples, np.asarray(clips.answers).tolist(), strict=True):
        words.append(Word.of(samples, clips.rate, label))
        if kinds[label] == NO_EVENT and _are_lasting([samples], clips.rate):
            backgrounds.append(normalised(samples))
    return words, backgrounds


def _kind_note(clips: Clips, lasting: bool, idle: list[str | int]) -> str:
    note = f"The classes are {listed(clips.classes)}. "
    if lasting:
        note += "The sounds go on for long, so the model names the present one."
    else:
        note += "The sounds are short, so each gives one event."
    return note + (f" No event is given for {listed(idle)}." if idle else "")
