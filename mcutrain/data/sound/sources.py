"""A sound file, a folder or zip of them, or arrays, as `Clips` at one sample rate."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from mcutrain.data.bundles import Files, files_in, is_bundle
from mcutrain.data.dataset import spread
from mcutrain.data.naming import natural_order, parts_by_name
from mcutrain.data.opened import Request
from mcutrain.data.sound.clips import Clips, as_samples
from mcutrain.data.sound.names import classes_of, speakers_of
from mcutrain.data.tables.cells import label_key
from mcutrain.data.tables.reading import MAX_FILE_BYTES, TABLE_SUFFIXES
from mcutrain.errors import McutrainError, UsageError
from mcutrain.files import printable, read_file
from mcutrain.model.model import Label

SOUND_SUFFIXES = (".wav", ".wave", ".flac", ".ogg", ".oga", ".opus")
USUAL_RATE = 16_000
"""What microphones for boards deliver. Files at a higher rate are brought down to it."""
MOST_SAMPLES = 500_000_000  # of all clips together: a gigabyte
_RATED_FILES = 50


def holds_sounds(name: str) -> bool:
    """Whether a path is a sound file, or a folder or zip with more of those than of tables."""
    if not is_bundle(name):
        return name.lower().endswith(SOUND_SUFFIXES)
    with files_in(name) as files:
        suffixes = Counter(path.suffix.lower() for path in files)
    sounds = sum(suffixes[each] for each in SOUND_SUFFIXES)
    # A sound may well have a transcript beside it, and a folder its README.
    tables = sum(suffixes[each] for each in TABLE_SUFFIXES if each not in (".txt", ".json"))
    return sounds > tables and 2 * sounds >= suffixes[".txt"] + suffixes[".json"] - 4


def read_sounds(name: str, request: Request) -> Clips:
    """At the request's rate, or else at the files' commonest, up to `USUAL_RATE`."""
    from mcutrain.data.sound.decoding import rate_of  # its libraries take a while to load

    with _sound_files(name) as files:
        paths, rate = sorted(files, key=natural_order), request.rate
        if rate is None:
            some = (paths[at] for at in spread(len(paths), _RATED_FILES))
            rates = Counter(rate_of(_shown(name, path), files[path]()) for path in some)
            rate = min(rates.most_common(1)[0][0], USUAL_RATE)
        training, test = parts_by_name(paths)
        clips = _clips(name, {path: files[path] for path in training}, rate, request)
        if not test:
            return clips
        known = replace(request, classes=request.classes or clips.classes)
        return replace(clips, test=_clips(name, {path: files[path] for path in test}, rate, known))


def clips_of_arrays(data: Any, answers: Any, rate: int | None) -> Clips:
    """Rows of samples, which may differ in length, or the samples of one clip."""
    if rate is None:
        raise UsageError("arrays of sound need their `rate`, in samples a second.")
    rows = list(data) if np.iterable(data) and np.ndim(next(iter(data), 0)) else [data]
    labels = None if answers is None else np.ravel(answers).tolist()
    if labels is not None and len(labels) != len(rows):
        raise McutrainError(f"there are {len(rows):,} clips but {len(labels):,} answers.")
    labels = labels and [it if type(it) is int else str(it) for it in labels]
    return Clips.of("the data", list(map(as_samples, rows)), rate, labels)


@contextmanager
def _sound_files(name: str) -> Iterator[Files]:
    if is_bundle(name):
        with files_in(name) as files:
            yield {path: files[path] for path in files if path.suffix.lower() in SOUND_SUFFIXES}
    elif Path(name).exists() and not Path(name).is_file():
        raise McutrainError(f"{name} is a pipe or a device, which may never end. Record a file.")
    else:
        yield {PurePosixPath(Path(name).name): partial(read_file, name, MAX_FILE_BYTES + 1)}


def _shown(name: str, path: PurePosixPath) -> str:
    return str(Path(name, path)) if is_bundle(name) else name


def _clips(name: str, files: Files, rate: int, request: Request) -> Clips:
    from mcutrain.data.sound.decoding import decode

    paths, folder = list(files), Path(name).resolve()
    root = folder.stem if is_bundle(name) else folder.parent.name
    naming = classes_of(paths, root, request.classes, request.named_classes)
    if naming and naming.doubt and not request.classes:
        raise McutrainError(
            f"the classes of {name} may be {naming.doubt}. Name them with --classes."
        )
    samples, total = [], 0
    for path, read in files.items():
        if len(content := read()) > MAX_FILE_BYTES:
            raise McutrainError(
                f"{_shown(name, path)} is over {MAX_FILE_BYTES:,} bytes, the limit."
            )
        samples.append(decode(_shown(name, path), content, rate))
        total += len(samples[-1])
        if total > MOST_SAMPLES:
            raise McutrainError(
                f"{name} has over {MOST_SAMPLES / rate / 3600:.1f} hours of sound, the limit at "
                f"{rate:,} Hz. Use part of it."
            )
    clips = Clips.of(name, samples, rate)
    if naming:
        clips = Clips.of(
            name, samples, rate, _labels(naming.labels, request.classes), naming.source
        )
        clips = replace(clips, speakers=tuple(speakers_of(paths, naming.labels)))
    return replace(clips, files=tuple(printable(str(path)) for path in paths))


def _labels(names: Sequence[str], known: Sequence[Label]) -> list[Label]:
    """Names that are all numbers are numbers, and others have the spelling that came first."""
    spellings = {label_key(str(label)): label for label in known}
    if all(map(str.isdecimal, names)) and not any(isinstance(label, str) for label in known):
        return list(map(int, names))
    return [spellings.setdefault(label_key(name), printable(name)) for name in names]
