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
from mcutrain.data.naming import Naming, natural_order, parts_by_name
from mcutrain.data.opened import Request
from mcutrain.data.sound.clips import Clips, Samples, as_samples
from mcutrain.data.sound.names import classes_of, speakers_of
from mcutrain.data.sound.tracks import Span, spans_of
from mcutrain.data.tables.cells import label_key
from mcutrain.data.tables.reading import MAX_FILE_BYTES, TABLE_SUFFIXES
from mcutrain.errors import McutrainError, UsageError, counted
from mcutrain.files import printable, read_file
from mcutrain.model.model import Label

SOUND_SUFFIXES = (".wav", ".wave", ".flac", ".ogg", ".oga", ".opus")
USUAL_RATE = 16_000
"""What microphones for boards deliver. Files at a higher rate are brought down to it."""
MOST_SAMPLES = 500_000_000  # of all clips together: a gigabyte
_RATED_FILES = 50  # enough to find the commonest rate without opening thousands twice
_TRACK_SUFFIX = ".txt"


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

    with _files_of(name) as files:
        sounds = (path for path in files if path.suffix.lower() in SOUND_SUFFIXES)
        paths, rate = sorted(sounds, key=natural_order), request.rate
        if rate is None:
            some = (paths[at] for at in spread(len(paths), _RATED_FILES))
            rates = Counter(rate_of(_shown(name, path), files[path]()) for path in some)
            rate = min(rates.most_common(1)[0][0], USUAL_RATE)
        training, test = parts_by_name(paths)
        clips = _clips(name, training, files, rate, request)
        if not test:
            return clips
        known = request
        if not request.classes:
            known = replace(request, classes=clips.classes, classes_from=clips.schema.labels)
        return replace(clips, test=_clips(name, test, files, rate, known))


def clips_of_arrays(data: Any, answers: Any, rate: int | None) -> Clips:
    """Rows of samples, which may differ in length, or the samples of one clip."""
    if rate is None:
        raise UsageError("arrays of sound need their `rate`, in samples a second.")
    rows = list(data) if np.iterable(data) and np.ndim(next(iter(data), 0)) else [data]
    labels = None if answers is None else np.ravel(answers).tolist()
    if labels is not None and len(labels) != len(rows):
        raise McutrainError(
            f"the data has {counted(len(rows), 'clip')} but {counted(len(labels), 'answer')}."
        )
    labels = labels and [it if type(it) is int else str(it) for it in labels]
    return Clips.of("the data", list(map(as_samples, rows)), rate, labels)


@contextmanager
def _files_of(name: str) -> Iterator[Files]:
    if is_bundle(name):
        with files_in(name) as files:
            yield files
    elif Path(name).exists() and not Path(name).is_file():
        raise McutrainError(f"{name} is a pipe or a device, which may never end. Record a file.")
    else:
        track = Path(name).with_suffix(_TRACK_SUFFIX)
        found = [Path(name), track] if track.is_file() else [Path(name)]
        yield {PurePosixPath(it.name): partial(read_file, it, MAX_FILE_BYTES + 1) for it in found}


def _shown(name: str, path: PurePosixPath) -> str:
    return str(Path(name, path)) if is_bundle(name) else str(Path(name).with_name(path.name))


def _clips(
    name: str, paths: Sequence[PurePosixPath], files: Files, rate: int, request: Request
) -> Clips:
    """A clip for each file, or for each label if the files have label tracks."""
    sounds = _decoded(name, paths, files, rate)
    tracks = _tracks(name, paths, files, sounds, rate) if request.labelled else []
    if tracks:
        paths = [path for path, spans in zip(paths, tracks, strict=True) for _ in spans]
        wholes = tuple(zip(sounds, tracks, strict=True))
        sounds = [sound[it.start : it.stop] for sound, spans in wholes for it in spans]
        names = [span.label for spans in tracks for span in spans]
        clips = Clips.of(name, sounds, rate, _labels(names, request.classes))
        clips = replace(clips, tracks=wholes, speakers=tuple(speakers_of(paths, names)))
    elif naming := _naming(name, paths, request):
        labels = _labels(naming.labels, request.classes)
        clips = Clips.of(name, sounds, rate, labels, naming.source)
        clips = replace(clips, speakers=tuple(speakers_of(paths, naming.labels)))
    else:
        clips = Clips.of(name, sounds, rate)
    return replace(clips, files=tuple(printable(str(path)) for path in paths))


def _decoded(name: str, paths: Sequence[PurePosixPath], files: Files, rate: int) -> list[Samples]:
    from mcutrain.data.sound.decoding import decode

    sounds, total = [], 0
    for path in paths:
        if len(content := files[path]()) > MAX_FILE_BYTES:
            raise McutrainError(
                f"{_shown(name, path)} is over {MAX_FILE_BYTES:,} bytes, the limit."
            )
        sounds.append(decode(_shown(name, path), content, rate))
        total += len(sounds[-1])
        if total > MOST_SAMPLES:
            raise McutrainError(
                f"{name} has over {MOST_SAMPLES / rate / 3600:.1f} hours of sound, the limit at "
                f"{rate:,} Hz. Use part of it."
            )
    return sounds


def _tracks(
    name: str, paths: Sequence[PurePosixPath], files: Files, sounds: list[Samples], rate: int
) -> list[list[Span]]:
    """The labels of each sound, from the text file of its name, unless none has any."""
    tracks = []
    for path, sound in zip(paths, sounds, strict=True):
        text = path.with_suffix(_TRACK_SUFFIX)
        if text in files:
            tracks.append(spans_of(_shown(name, text), files[text](), rate, len(sound)))
        else:
            tracks.append([])
    if any(tracks) and not all(tracks):
        bare = paths[tracks.index([])]
        raise McutrainError(
            f"{_shown(name, bare)} has no labels in {bare.with_suffix(_TRACK_SUFFIX).name}, as the "
            "other sounds have. Label it too, or move it away."
        )
    return tracks if all(tracks) else []


def _naming(name: str, paths: Sequence[PurePosixPath], request: Request) -> Naming | None:
    folder = Path(name).resolve()
    root = folder.stem if is_bundle(name) else folder.parent.name
    naming = classes_of(paths, root, request.classes, request.named_classes, request.classes_from)
    if naming and naming.doubt and not request.classes:
        raise McutrainError(
            f"the classes of {name} may be {naming.doubt}. Name them with --classes."
        )
    return naming


def _labels(names: Sequence[str], known: Sequence[Label]) -> list[Label]:
    """Names that are all numbers are numbers, and others have the spelling that came first."""
    spellings = {label_key(str(label)): label for label in known}
    if all(map(str.isdecimal, names)) and not any(isinstance(label, str) for label in known):
        return list(map(int, names))
    return [spellings.setdefault(label_key(name), printable(name)) for name in names]
