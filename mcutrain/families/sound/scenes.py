"""What a network learns from: clips played at other levels and speeds, among noise and silence.

A scene is some seconds of such sound. Its frames are computed once, and any window of them can then
be an example, so every shift in time comes free. Each window has a class, `NO_EVENT` for the
background, `NON_WORD` for other speech, or `UNCLEAR` where either answer would be right.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mcutrain.data.dataset import Rows
from mcutrain.data.sound.clips import FULL_SCALE, Samples
from mcutrain.families.sound.front_end import FRAMES_PER_S, FrontEnd, Levels
from mcutrain.families.sound.noises import Noises, Signal, looped, rms
from mcutrain.families.sound.non_words import non_word
from mcutrain.metrics.events import NO_EVENT
from mcutrain.progress import Progress

UNCLEAR, NON_WORD = -2, -3
Scene = tuple[Signal, Rows]
"""Samples, and the class of the window that ends with each frame."""

_SCENES_AT_ONCE = 16  # enough frames to hide the simulator's overhead, in a few megabytes
_ACTIVE_DB = 25  # below a clip's loudest frame, where its sound is taken to have ended
_ABOVE_FLOOR_DB = 8  # ...or so near to its quietest frames, in a noisy recording
_FAINT = 30  # an RMS of -60 dBFS, under which a microphone hears mostly itself

# In frames after a word's end, it is complete for over three hops and forgotten soon after.
_COMPLETE, _FORGOTTEN = range(3, 17), 25
_LONGEST_WORD = 100  # frames, which fill the longest window
_HEARD_SHARE = 0.7  # of a word, before which it must not be taken for any
_NON_WORD_SHARE = 0.25  # of all that is said: fewer let more speech fire, more crowd out the words
_NON_WORD_LEAD = 10  # frames before it is heard, since its start may already pass for a short word
_WORD_SCENE_FRAMES = 500  # the first window of a scene is lost, so this wastes a tenth
_EMPTY_SHARE = 0.06  # of scenes have only noise, at a word's level
_GAP_S = (0.12, 0.9)  # from words in a row to a window with one alone
_WORD_RMS = (12, 6000)  # from a whisper across the room to near clipping
_WORD_GAIN_DB, _WORD_SPEED = 5, 0.14  # between neighbours; about the spread of adults' formants
_WORD_SNR_DB = (5, 40)  # from where noise starts to hide words to where the network ignores it
_QUIET_SHARE = 0.25  # of scenes lack noise, and as many lack hiss, as edited clips do
_OWN_NOISE_SHARE = 0.15  # of words bring noise that starts and stops with them

_LASTING_GAIN_DB, _LASTING_SPEED = 12, 0.02  # loudness and pitch may be what tells classes apart
_LASTING_SNR_DB = (10, 50)  # fainter than for words, since a class may itself be a noise
_SILENT_SHARE = 0.08  # of scenes: silence is easy, so it needs few


@dataclass(frozen=True, eq=False)
class Scenes:
    """The `levels` of all scenes end to end, and the `labels` of the windows that end there."""

    levels: Levels
    labels: Rows


def frame_decibels(samples: Samples | Signal, rate: int) -> Signal:
    """The power in each 20 ms."""
    stride = min(round(rate / FRAMES_PER_S), len(samples))
    frames = samples[: len(samples) // stride * stride].reshape(-1, stride)
    decibels: Signal = 10 * np.log10(frames.var(axis=1, dtype=np.float32) + np.float32(1e-2))
    return decibels


@dataclass(frozen=True, eq=False)
class Word:
    """A clip, scaled to an RMS of 1 over the samples from `start` to `stop` that hold its sound."""

    sound: Signal
    start: int
    stop: int
    label: int

    @classmethod
    def of(cls, samples: Samples, rate: int, label: int) -> "Word":
        """The loudest sound of a clip, with a little of what lies around it."""
        decibels, stride = frame_decibels(samples, rate), round(rate / FRAMES_PER_S)
        loudest, floor = decibels.max(), np.quantile(decibels, 0.1)
        least = np.clip(floor + _ABOVE_FLOOR_DB, loudest - _ACTIVE_DB, loudest - _ACTIVE_DB / 2)
        active = np.flatnonzero(decibels >= least)
        # A click long before or after the word is no part of it.
        bursts = np.split(active, np.flatnonzero(np.diff(active) > _FORGOTTEN) + 1)
        burst = next(each for each in bursts if decibels[each].max() == loudest)
        peak = int(decibels.argmax())
        burst = (
            burst[np.abs(burst - peak) <= _LONGEST_WORD // 2]
            if np.ptp(burst) > _LONGEST_WORD
            else burst
        )
        start, stop = burst[0] * stride, min((burst[-1] + 1) * stride, len(samples))
        first = max(start - rate // 8, 0)
        sound = samples[first : stop + rate // 8].astype(np.float32)
        sound = (sound - sound.mean()) / np.float32(rms(samples[start:stop]))
        return cls(sound, int(start - first), int(stop - first), label)


class ScenePlayer:
    """Plays scenes, and hears them as the device will."""

    def __init__(self, front: FrontEnd, noises: Noises, rng: np.random.Generator) -> None:
        self._front, self._noises, self._rng = front, noises, rng

    def of_words(self, words: Sequence[Word], frames: int, progress: Progress) -> Scenes:
        """About so many frames of words and other speech, with pauses between them."""
        count = max(frames // _WORD_SCENE_FRAMES, _SCENES_AT_ONCE)
        draw = _drawing([word.label for word in words], self._rng)
        rng = self._rng

        def any_sound() -> tuple[Signal, int]:
            word = words[int(rng.integers(len(words)))]
            return word.sound[word.start : word.stop], word.label

        def said() -> Word:
            if rng.random() >= _NON_WORD_SHARE:
                return words[draw()]
            sound = non_word(any_sound, self._front.rate, rng)
            return Word(sound, 0, len(sound), NON_WORD)

        return self._heard(lambda: self._word_scene(said), count, progress)

    def of_lasting(
        self, clips: Sequence[Samples], labels: Sequence[int], frames: int, progress: Progress
    ) -> Scenes:
        """About so many frames, with one clip in each scene, or a silence quieter than any."""
        draw, length = _drawing(labels, self._rng), 3 * self._front.frames
        sizes = [rms(each) for each in clips]
        loudest = [frame_decibels(each, self._front.rate).max() for each in clips]
        silence = min(_FAINT, float(np.quantile(sizes, 0.02)) / _amplitude(1.5 * _LASTING_GAIN_DB))

        def scene() -> Scene:
            if self._rng.random() < _SILENT_SHARE:
                noise = self._noises.draw(self._front.samples_of(length))
                return noise * silence * self._rng.random() ** 3, np.full(length, NO_EVENT)
            at = draw()
            return self._lasting_scene(clips[at], labels[at], sizes[at], loudest[at], length)

        return self._heard(scene, max(frames // length, _SCENES_AT_ONCE), progress)

    def _heard(self, scene: Callable[[], Scene], count: int, progress: Progress) -> Scenes:
        levels, labels = [], []
        for done in range(0, count, _SCENES_AT_ONCE):
            progress("Mixing sounds", done, count)
            sounds, marks = map(
                np.array, zip(*(scene() for _ in range(_SCENES_AT_ONCE)), strict=True)
            )
            samples = np.rint(sounds).clip(-FULL_SCALE, FULL_SCALE - 1).astype(np.int32)
            marks[:, : self._front.frames] = UNCLEAR  # these windows reach into another scene
            levels.append(self._front.computed(samples).reshape(-1, self._front.bands))
            labels.append(marks.ravel())
        return Scenes(np.concatenate(levels), np.concatenate(labels))

    def _word_scene(self, draw: Callable[[], Word]) -> Scene:
        front, rng = self._front, self._rng
        length = front.samples_of(_WORD_SCENE_FRAMES)
        sound, labels = np.zeros(length, np.float32), np.full(_WORD_SCENE_FRAMES, NO_EVENT)
        is_empty = rng.random() < _EMPTY_SHARE
        if is_empty or rng.random() > _QUIET_SHARE:
            start, stop = 0, length
            if is_empty:  # a noise that starts or stops is no word either
                start, stop = np.sort(rng.integers(-length // 2, 3 * length // 2, 2)).clip(
                    0, length
                )
            below = 0 if is_empty else rng.uniform(*_WORD_SNR_DB)
            sound[start:stop] = self._noises.draw(stop - start) * _amplitude(-below)
        at = int(rng.uniform(0.5, 1) * front.window)
        while not is_empty:
            word, speed = draw(), 1 + rng.triangular(-_WORD_SPEED, 0, _WORD_SPEED)
            played = _at_speed(word.sound, speed) * _amplitude(rng.uniform(-1, 1) * _WORD_GAIN_DB)
            if at + len(played) > length:
                break
            if rng.random() < _OWN_NOISE_SHARE:  # as in a clip from a noisier place
                played += self._noises.draw(len(played)) * _amplitude(-rng.uniform(*_WORD_SNR_DB))
            sound[at : at + len(played)] += played
            places = word.start + _HEARD_SHARE * (word.stop - word.start), word.stop
            heard, end = (int((at + it / speed - front.length) / front.stride) for it in places)
            if word.label == NON_WORD:
                begun = labels[max(heard - _NON_WORD_LEAD, 0) : end + _COMPLETE.stop]
                begun[begun == NO_EVENT] = NON_WORD
            else:
                labels[max(heard, 0) : end + _FORGOTTEN] = UNCLEAR
                labels[end + _COMPLETE.start : end + _COMPLETE.stop] = word.label
            at += len(played) + int(rng.uniform(*_GAP_S) * front.rate)
        sound *= np.exp(rng.uniform(*np.log(_WORD_RMS)))
        if rng.random() > _QUIET_SHARE:
            sound += self._noises.hiss(length) * rng.uniform(0.3, 2)
        return sound, labels

    def _lasting_scene(
        self, clip: Samples, label: int, size: float, loudest: float, frames: int
    ) -> Scene:
        front, rng = self._front, self._rng
        length, speed = front.samples_of(frames), 1 + rng.uniform(-1, 1) * _LASTING_SPEED
        needed = int(length * speed) + 2
        start = rng.integers(len(clip) - needed if len(clip) > needed else len(clip))
        stretch = clip[start : start + needed] if len(clip) > needed else clip
        sound = looped(stretch.astype(np.float32), 0 if len(clip) > needed else int(start), needed)
        sound = _at_speed(sound - sound.mean(), speed)[:length]
        # A clip of a dog is mostly not barking, and those windows teach nothing.
        is_loud = frame_decibels(sound, front.rate)[:frames] > loudest - _ACTIVE_DB
        holds_sound = np.convolve(is_loud, np.ones(front.frames))[:frames] > 0
        sound += self._noises.draw(length) * size * _amplitude(-rng.uniform(*_LASTING_SNR_DB))
        sound *= _amplitude(rng.triangular(-_LASTING_GAIN_DB, 0, _LASTING_GAIN_DB))
        return sound, np.where(holds_sound, label, UNCLEAR)


def _drawing(labels: Sequence[int], rng: np.random.Generator) -> Callable[[], int]:
    """Draws clips in rounds. A rare class comes more often than it occurs, but is still rare."""
    counts = np.bincount(labels)
    chances, pending = np.sqrt(counts.max() / counts[labels]), list[int]()

    def draw() -> int:
        if not pending:
            times = (chances + rng.random(len(chances))).astype(np.intp)
            pending.extend(rng.permutation(np.arange(len(chances)).repeat(times)).tolist())
        return pending.pop()

    return draw


def _amplitude(decibels: float) -> float:
    return float(10 ** (decibels / 20))


def _at_speed(sound: Signal, speed: float) -> Signal:
    """By straight lines between the samples, which dulls the highest bands as microphones do."""
    places = np.arange(int((len(sound) - 1) / speed) or 1) * speed
    played: Signal = np.interp(places, np.arange(len(sound)), sound).astype(np.float32)
    return played
