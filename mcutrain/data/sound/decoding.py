"""The bytes of a WAV, FLAC or Ogg file as one channel of 16-bit samples."""

import re
from io import BytesIO

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from mcutrain.data.sound.clips import Samples, as_samples
from mcutrain.errors import McutrainError

MOST_SECONDS = 3600
LEAST_RATE, MOST_FILE_RATE = 1000, 768_000
_BLOCK_VALUES = 2**20  # read at a time, so that an endless file is refused before memory runs out
_LOUDEST = 2**31  # some programs save the integers of a microphone as floats
_UNKNOWN_FRAMES = 2**62  # libsndfile gives at least this for a length that it cannot tell
_OPEN_ENDED_BYTES = 0x7FFF_0000  # from here on, a size is a recorder's "until I am stopped"
# libsndfile reads what there is of a file that was cut short, and says so only in its log.
_SHORT_DATA = re.compile(r"^data : (\d+) \(should be (\d+)\)", re.MULTILINE)
_BROKEN_OGG = re.compile(r"lacks an end-of-stream|[Jj]unk after the last page|reports a hole")


def rate_of(name: str, content: bytes) -> int:
    """The sample rate that a file states."""
    with _opened(name, content) as file:
        return int(file.samplerate)


def decode(name: str, content: bytes, rate: int) -> Samples:
    """The mean of the channels, resampled to `rate`."""
    with _opened(name, content) as file:
        resampler = (
            soxr.ResampleStream(file.samplerate, rate, 1) if file.samplerate != rate else None
        )
        parts: list[NDArray[np.float32]] = []
        frames, length = 0, _BLOCK_VALUES // file.channels
        while True:
            try:
                block = file.read(length, "float32", always_2d=True)
            except soundfile.LibsndfileError as error:
                raise _damaged(name, error.error_string) from error
            frames += len(block)
            _refuse_endless(name, frames, file.samplerate)
            if not (np.abs(block) <= _LOUDEST).all():
                raise _damaged(name, "some samples are no numbers, or are far too large")
            block = block.mean(axis=1)
            is_last = len(block) < length
            parts.append(resampler.resample_chunk(block, is_last) if resampler else block)
            if is_last:
                break
        if frames < file.frames < _UNKNOWN_FRAMES or _is_cut_short(file.extra_info):
            raise _damaged(name, "part of it is missing")
    samples = np.concatenate(parts)
    if not len(samples):
        raise McutrainError(f"{name} holds no sound. Record it again, or remove it.")
    return as_samples(samples)


def _opened(name: str, content: bytes) -> soundfile.SoundFile:
    # libsndfile would take the 0xFF bytes of an erased sector for MP3, and the rest for its sound.
    if not content[:3].isalnum():
        raise _damaged(name, "its header is missing")
    try:
        file = soundfile.SoundFile(BytesIO(content))
    except soundfile.LibsndfileError as error:
        raise _damaged(name, error.error_string) from error
    if not LEAST_RATE <= file.samplerate <= MOST_FILE_RATE:
        raise McutrainError(
            f"{name} has {file.samplerate:,} samples a second, and sound must have "
            f"{LEAST_RATE:,} to {MOST_FILE_RATE:,}. Save slower readings as CSV."
        )
    if file.frames < _UNKNOWN_FRAMES:
        _refuse_endless(name, file.frames, file.samplerate)
    return file


def _refuse_endless(name: str, frames: int, rate: int) -> None:
    if frames > MOST_SECONDS * rate:
        raise McutrainError(f"{name} lasts over an hour, the limit. Cut it into shorter files.")


def _is_cut_short(log: str) -> bool:
    sizes = _SHORT_DATA.search(log)
    if sizes and int(sizes[2]) + 1 < int(sizes[1]) < _OPEN_ENDED_BYTES:  # one byte may be padding
        return True
    return bool(_BROKEN_OGG.search(log))


def _damaged(name: str, cause: str) -> McutrainError:
    cause = cause.removeprefix("Error : ").rstrip(".")
    return McutrainError(
        f"{name} is damaged, or is no WAV, FLAC or Ogg file ({cause}). Save it again, or remove it."
    )
