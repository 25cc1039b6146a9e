"""Made-up words and machines, as floats from -1 to 1."""

import numpy as np
import soundfile

PITCHES = {"anna": 1.0, "bob": 0.9, "cleo": 1.1}
COURSES = {"up": [300, 900], "down": [900, 300], "wave": [400, 900, 400, 900]}


def word(name, rng, rate=8000, pitch=1.0):
    return tones(COURSES[name], rng, rate, pitch)


def tones(course, rng, rate=8000, pitch=1.0):
    """A tone with overtones, whose pitch follows a course."""
    count = int(rate * rng.uniform(0.3, 0.45))
    hertz = pitch * np.interp(np.linspace(0, 1, count), np.linspace(0, 1, len(course)), course)
    phase = 2 * np.pi * hertz.cumsum() / rate
    tone = sum(np.sin(overtone * phase) / overtone for overtone in (1, 2, 3))
    return 0.1 * tone * np.hanning(count) ** 0.5 + rng.normal(0, 0.0005, count)


def machine(hertz, rng, seconds=5, rate=16_000):
    """A hum with overtones, over a hiss."""
    times = np.arange(int(seconds * rate)) / rate
    hum = sum(np.sin(2 * np.pi * hertz * overtone * times) / overtone for overtone in range(1, 6))
    return 0.05 * rng.uniform(0.9, 1.1) * hum + rng.normal(0, 0.005, len(times))


def write(path, sound, rate=8000, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, sound, rate, **options)
    return path


def write_words(folder, takes=4, pattern="{word}_{speaker}_{take}.wav"):
    rng = np.random.default_rng(0)
    for name in COURSES:
        for speaker, pitch in PITCHES.items():
            for take in range(takes):
                path = folder / pattern.format(word=name, speaker=speaker, take=take)
                write(path, word(name, rng, pitch=pitch))
    return folder
