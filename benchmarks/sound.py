"""Sound, from one frame of the spectrum to a keyword spotter on the emulated Pico.

    python -m benchmarks.sound [frame] [digits] [others] [speakers] [deploy]

It reads the Free Spoken Digit Dataset, whose takes 0 to 4 are the test. See docs/results.md.
"""

import re
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import cache, partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import mcutrain
from benchmarks.rigs import cortex
from benchmarks.rigs.metering import measure_model
from benchmarks.rigs.networks import as_model
from benchmarks.rigs.spectra import float_decibels, spectrum_of
from benchmarks.running import PUBLISHED, run_parts, timed
from mcutrain.codegen.c import Target
from mcutrain.data.opened import Request
from mcutrain.data.readers import open_sounds
from mcutrain.data.sound.clips import FULL_SCALE, as_samples
from mcutrain.metrics.events import NO_EVENT, event_scores
from mcutrain.program import simulator
from mcutrain.program.graph import Program
from mcutrain.program.operations.spectrum import mel_corners

DIGITS = PUBLISHED / "spoken-digits"
TEST_TAKES = 5
UNKNOWN_DIGITS = (3, 5, 8)
BEST_PEER = {"cortex-m0plus": 231_248, "cortex-m4": 72_733}
"""Cycles for the frame: TFLite Micro 90b983c2b's front end, and CMSIS-DSP ec1bb752's MFCC."""
MOST_CYCLES = {"cortex-m0plus": 35_000, "cortex-m4": 21_000}
FAINT_NOISE = 10 / FULL_SCALE


def show(work, figure, target, is_met):
    print(f"{work:<48}{figure:<44}{target:<16}{'met' if is_met else 'MISSED'}", flush=True)


@cache
def clips():
    return open_sounds(Request(DIGITS))


def takes():
    return np.array([int(file.removesuffix(".wav").split("_")[2]) for file in clips().files])


def changed(rows, change):
    sounds = (change(each / FULL_SCALE).clip(-1, 1) for each in rows.samples)
    return replace(rows, samples=tuple(map(as_samples, sounds)))


def speech_frames(decibels):
    """Of each speaker's first take of each digit, peaking 1 dB below full scale: the frames within
    40 dB of its loudest. They are read as 16 kHz, so that speech fills all of the bands."""
    found = []
    for samples in clips().take(takes() == 0).samples:
        loud = samples * (10 ** ((decibels - 1) / 20) * FULL_SCALE / np.abs(samples / 1).max())
        frames = sliding_window_view(loud, 480)[::320]
        sizes = (frames * np.hanning(480)).std(axis=1)
        found.append(frames[sizes > sizes.max() / 100])
    return np.concatenate(found).round().astype(np.int32)


def frame():
    spectrum = spectrum_of(480, 512, mel_corners(512, 40, 16_000, 125, 7500))
    model = as_model(Program(spectrum.source, spectrum))
    for core, most in MOST_CYCLES.items():
        meter = partial(cortex.measure, core)
        cost = measure_model(model, Target(core), speech_frames(0)[::20], meter=meter)
        lead = BEST_PEER[core] / cost.cycles
        figure = f"{cost.cycles:,.0f} cycles, {cost.flash_bytes:,} B; {lead:.1f} times the peer"
        is_met = cost.cycles <= most and cost.flash_bytes <= 10_000
        show(f"512 points, 40 bands, {core}", figure, f"{most:,}, 10 kB", is_met)
    for decibels in (0, -30):
        frames = speech_frames(decibels)
        found = spectrum.decibels(simulator.run(model.program, frames))
        error = np.sqrt(np.square(found - float_decibels(spectrum, frames)).mean())
        show(f"Its error at {decibels} dB", f"{error:.3f} dB RMS", "0.15", error <= 0.15)


def events_along(model, sound):
    streamer, samples = simulator.Streamer(model.program), as_samples(sound)[:, None]
    blocks = np.array_split(samples, len(samples) // 2**16 + 1)
    pushed = (streamer.push(block) for block in blocks)
    return np.concatenate([np.where(ready, outputs[:, -1], NO_EVENT) for outputs, ready in pushed])


def spliced(rows, rng):
    """The clips in a random order, 0.3 to 1.2 s apart, with each sample's label and run."""
    parts, labels = [np.zeros(rows.rate)], [NO_EVENT]
    for at in rng.permutation(len(rows)):
        parts += [rows.samples[at] / FULL_SCALE, np.zeros(int(rng.uniform(0.3, 1.2) * rows.rate))]
        labels += [rows.answers[at], NO_EVENT]
    runs = np.arange(len(parts)).repeat(list(map(len, parts)))
    return (
        np.concatenate(parts) + rng.normal(0, FAINT_NOISE, len(runs)),
        np.array(labels)[runs],
        runs,
    )


def noises(rate, rng):
    """Ten minutes: white, pink and brown noise, at a new level from -80 to -15 dBFS every 5 s."""
    for part in range(120):
        spectrum = np.fft.rfft(rng.normal(size=5 * rate))
        noise = np.fft.irfft(spectrum / np.arange(1, len(spectrum) + 1).clip(100) ** (part % 3 / 2))
        yield noise / noise.std() * 10 ** (rng.uniform(-80, -15) / 20)


def digits():
    rng, test = np.random.default_rng(0), clips().take(takes() < TEST_TAKES)
    model, seconds = timed(mcutrain.train, clips().take(takes() >= TEST_TAKES), test=test)
    clean = model.scores.accuracy
    show(
        "Takes 0 to 4 held out",
        f"{clean:.1%}, trained in {seconds:.0f} CPU s",
        "99%",
        clean >= 0.99,
    )
    quiet = mcutrain.evaluate(model, changed(test, lambda it: it / 10))["accuracy"]
    show("20 dB quieter", f"{quiet:.1%}", "within 1 point", quiet >= clean - 0.01 - 1e-9)
    noisy = changed(test, lambda it: it + rng.normal(0, it.std() / np.sqrt(10), len(it)))
    accuracy = mcutrain.evaluate(model, noisy)["accuracy"]
    show("White noise at 10 dB", f"{accuracy:.1%}", "95%", accuracy >= 0.95)

    sound, labels, runs = spliced(test, rng)
    found = event_scores(events_along(model, sound), labels, runs, model.window)
    share = found.once / found.expected
    figure = f"{share:.1%}; {found.missed} missed, {found.wrong} wrong, {found.false} false"
    show("Spliced clips that fire once and rightly", figure, "95%", share >= 0.95)
    noise = np.concatenate(list(noises(test.rate, rng))).clip(-1, 1)
    count = np.count_nonzero(events_along(model, noise) != NO_EVENT)
    show("Events in ten minutes of noise", str(count), "0", count == 0)
    if shutil.which("espeak-ng"):
        talk = np.concatenate(list(sentences(test.rate)))
        count = np.count_nonzero(events_along(model, talk) != NO_EVENT)
        print(f"  {count} events in {len(talk) / test.rate:.0f} s of espeak-ng's sentences")
    on_the_pico(model, as_samples(sound[: 4 * test.rate]))


def sentences(rate):
    """The lines of the Zen of Python that sound no digit, in each of four synthetic voices."""
    zen = subprocess.run([sys.executable, "-c", "import this"], capture_output=True, text=True)
    lines = [it for it in zen.stdout.splitlines() if it and not re.search(r"\b(to|one)\b", it)]
    for voice in ("en-us+m4", "en-gb+m5", "en-us+f1", "en-gb+f3"):
        with tempfile.TemporaryDirectory() as folder:
            path = f"{folder}/talk.wav"
            subprocess.run(["espeak-ng", "-v", voice, "-w", path, " ".join(lines)], check=True)
            yield open_sounds(Request(path, rate=rate)).samples[0] // 4


def on_the_pico(model, samples):
    """The whole firmware, with its USB stack and the harness, as it runs from flash."""
    image = mcutrain.build(model, board="pico", optimize="size")
    figure = f"{image.flash_bytes:,} B of flash, {image.ram_bytes:,} B of RAM"
    is_met = image.flash_bytes <= 64_000 and image.ram_bytes <= 32_000
    show("On the Pico, under size", figure, "64 kB, 32 kB", is_met)
    with mcutrain.connect(model, board="pico", emulate=True, optimize="size") as device:
        verdict = device.compare({}, {"sample": samples[:, None].astype(np.int32)})
    assert verdict, verdict
    share, waits = verdict.processor_share, verdict.flash_wait_cycles_per_push
    figure = f"{share:.1%}, of which {waits / verdict.cycles_per_push:.0%} waits for flash"
    show("Its share of the processor", figure, "25%", share <= 0.25)


def others():
    """A model of seven digits hears the other three, from the same voices."""
    is_known, is_test = ~np.isin(clips().answers, UNKNOWN_DIGITS), takes() < TEST_TAKES
    known = clips().take(is_known & ~is_test)
    model = mcutrain.train(known.samples, known.answers, model="sound", rate=known.rate)
    unknown = clips().take(~is_known & is_test)
    sound, _, _ = spliced(unknown, np.random.default_rng(0))
    count = np.count_nonzero(events_along(model, sound) != NO_EVENT)
    print(f"  {count} events in {len(unknown)} digits that the model never met")


def speakers():
    names, scores = np.array(clips().speakers), []
    for speaker in np.unique(names):
        model = mcutrain.train(clips().take(names != speaker), test=clips().take(names == speaker))
        scores.append(model.scores.accuracy)
        print(f"  {speaker}: {scores[-1]:.1%}", flush=True)
    mean = np.mean(scores)
    show("Each speaker held out in turn", f"a mean of {mean:.1%}", "88%", mean >= 0.88)


def deploy():
    start, before = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
    command = ["deploy", DIGITS, "--board", "pico", "--emulate"]
    subprocess.run([sys.executable, "-m", "mcutrain", *command], check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    figure = f"{seconds:.0f} CPU s, {time.monotonic() - start:.0f} s by the clock"
    show("deploy --board pico --emulate", figure, "120 s", seconds < 120)


if __name__ == "__main__":
    run_parts({each.__name__: each for each in (frame, digits, others, speakers, deploy)})
