"""From windows to answers: which features and which head, by validation, and their fit."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcutrain.errors import UsageError, counted
from mcutrain.families.auto import Auto
from mcutrain.families.mlp.family import Mlp
from mcutrain.families.mlp.recipes import TRIED_STAGES
from mcutrain.families.series import bank
from mcutrain.families.series.bank import Bank, feature_columns, pruned
from mcutrain.families.series.features import SHORTEST_SUMMARY, Features
from mcutrain.families.series.graft import graft
from mcutrain.families.series.options import SeriesOptions
from mcutrain.families.series.ridge import class_scatter, fit_ridge, standardised
from mcutrain.families.series.windows import Windows
from mcutrain.model.model import Model
from mcutrain.model.records import Training
from mcutrain.nn.objectives import CrossEntropy, probabilities
from mcutrain.program.fixedpoint import rescale
from mcutrain.program.graph import Program
from mcutrain.program.operations import Dense, Floats, Ints
from mcutrain.program.operations.vectors import joined, part
from mcutrain.progress import Progress, silent
from mcutrain.quantise.heads import classifier
from mcutrain.quantise.policies import Centred

BANK_SIZES = (16, 64, 256)  # the largest fits 32 kB of flash with ten classes
# Networks' losses tie within this share of each other, and classes within a third of a point.
_TIE_SHARE, _TIE = 0.05, 0.003
_STANDARD_ERRORS = 2  # with one, a few lucky windows often pass a worse design off as a tie
# A bank makes each push several times dearer, so a network may be this far behind at the worst.
# Two standard errors of 200 windows take up most of it.
_TIE_WITHOUT_BANK = 0.035
_ENOUGH_HELD_OUT = 200  # windows show an accuracy to about two points, so no more folds are tried
_MOST_VALIDATED = 1000  # windows; a ridge regression's time grows with the cube of them
_MOST_FILTERED_CELLS = 500_000  # bounds the time, as each passes through every filter drawn
_TRIAL_WINDOWS, _TRIAL_STEPS = 4000, 600  # enough to rank designs
_WIDEST_TRIED_WINDOW = 512  # numbers; beyond it a bank does better with fewer weights
_NATS = 8  # a first guess at the log odds for a ridge regression's score of 1
_LARGEST_WEIGHT, _FINEST_STEP = 127, 1e-7  # the step keeps a bias within bounds if no feature helps
# A summary that a ridge regression reads is made about as large as a count, out to 8 deviations.
_STEPS_PER_DEVIATION, _TOP = 32, 255
_HEAD_OPTIONS = {"confidence", "reject"}


@dataclass(frozen=True)
class Architecture:
    """A window or its summary, with so many filters, read by the user's family or by ridge."""

    summarised: bool
    filters: int = 0
    linear: bool = False


@dataclass(frozen=True, eq=False)
class Head:
    """A model of whole windows, which has no push yet, and the features that it starts with."""

    model: Model
    features: Features

    @property
    def description(self) -> str:
        """What the answers are made from."""
        features = self.features
        if not features.summarised:
            return "each whole window"
        filters = (
            f", bands and {counted(len(features.bank.columns), 'filter')}" if features.bank else ""
        )
        return f"each window's summary{filters}"


def _worst_mean(losses: Floats) -> float:
    """The highest mean that so many windows leave likely."""
    return float(losses.mean() + _STANDARD_ERRORS * losses.std() / np.sqrt(len(losses)))


def _tie(design: Architecture) -> float:
    return _TIE if design.filters else _TIE_WITHOUT_BANK


def _cheapest_beside_banks(losses: dict[Architecture, Floats]) -> Architecture:
    """The last design is the largest bank. It is usually the best, so another must show that it is
    as good, window by window."""
    *_, largest = losses.values()
    gaps = {design: _worst_mean(each - largest) for design, each in losses.items()}
    return next(it for it, gap in gaps.items() if gap <= min(gaps.values()) + _tie(it))


class Trainer:
    """Fits heads to `windows`. Validation and a ridge regression use the `aligned` ones."""

    def __init__(
        self, windows: Windows, aligned: Windows, options: SeriesOptions, seed: int
    ) -> None:
        self._windows, self._options, self._seed = windows, options, seed
        series, length = windows.series, windows.length
        most = min(_MOST_VALIDATED, _MOST_FILTERED_CELLS // length)
        self._aligned = aligned.thinned(most, apart=max(length // 4, 1))
        self._plain = Features(
            Centred(series.features, windows.raw),
            length,
            len(series.features),
            summarised=True,
            with_newest=not series.classes,
        )
        folds = list(aligned.folds())
        before = accumulate((self._aligned.inside(fold).sum() for fold in folds), initial=0)
        self.folds = [
            it for it, seen in zip(folds, before, strict=False) if seen < _ENOUGH_HELD_OUT
        ]
        self.folds = [fold for fold in self.folds if self._aligned.inside(fold).any()]
        self._kept: dict[tuple[int, int], Ints] = {}

    def best(self, progress: Progress) -> tuple[Architecture, float]:
        """The cheapest design that validates about as well as any, and its scores' temperature."""
        designs = self._designs()
        if not self.folds or (len(designs) == 1 and not designs[0].linear):
            return designs[0], 1.0
        losses: dict[Architecture, Floats] = {}
        temperatures, tie = {}, _TIE if self._windows.series.classes else 0.0
        has_banks = designs[-1].linear
        for design in designs:
            progress("Choosing features", len(losses), len(designs))
            losses[design], temperatures[design] = self._validated(design)
            ties_with_perfect = has_banks and _worst_mean(losses[design]) <= _tie(design)
            if ties_with_perfect or losses[design].mean() <= tie:
                return design, temperatures[design]
        if has_banks:
            best = _cheapest_beside_banks(losses)
        else:
            least = min(each.mean() for each in losses.values())
            good = least + max(_TIE_SHARE * least, tie)
            best = next(it for it in designs if losses[it].mean() <= good)
        return best, temperatures[best]

    def _designs(self) -> list[Architecture]:
        """Those that the options allow, the cheapest first."""
        options, series = self._options, self._windows.series
        if options.summarise == "yes" and options.window < SHORTEST_SUMMARY:
            raise UsageError(f"--summarise needs a --window of at least {SHORTEST_SUMMARY}.")
        learner = options.learner
        is_open = learner.family is Auto or (
            learner.family is Mlp and set(learner.given) <= _HEAD_OPTIONS
        )
        linear = bool(series.classes) and is_open
        if options.bank:
            if options.window < bank.SHORTEST_WINDOW or options.summarise == "no":
                raise UsageError(
                    f"--bank needs a summary, and a --window of at least {bank.SHORTEST_WINDOW}."
                )
            return [Architecture(True, options.bank, linear)]
        if options.summarise is not None or options.window < SHORTEST_SUMMARY:
            return [Architecture(options.summarise == "yes")]
        designs = [Architecture(True), Architecture(False)]
        if linear and options.bank is None and options.window >= bank.SHORTEST_WINDOW:
            if options.window * len(series.features) > _WIDEST_TRIED_WINDOW:
                designs.pop()
            designs += [
                Architecture(True, size, linear)
                for size in BANK_SIZES
                if size <= options.largest_bank
            ]
        return designs

    def _validated(self, design: Architecture) -> tuple[Floats, float]:
        """The loss of each held-out window, and the temperature for the design's confidence."""
        outputs, answers = [], []
        for fold, ticks in enumerate(self.folds):
            model = self.fit(design, fold=fold).model
            out = self._aligned.take(self._aligned.inside(ticks))
            scales = [each.scale for each in model.targets for _ in range(each.size)]
            outputs.append(out.values(model.program.output)[:, : len(scales)] * scales)
            answers.append(out.answers)
        found, truth = np.concatenate(outputs).astype(np.float32), np.concatenate(answers)
        if not self._windows.series.classes:
            variances = np.maximum(self._aligned.answers.var(axis=0), np.finfo(np.float32).tiny)
            return (np.square(found - truth) / variances).mean(axis=1), 1.0
        objective = CrossEntropy(found.shape[1])
        temperature = objective.temperature(found, truth)
        # A few recordings give coarse accuracies, which the doubt in the true class refines.
        doubt = 1 - probabilities(found / temperature)[np.arange(len(truth)), truth]
        losses = np.mean([doubt, found.argmax(axis=1) != truth], axis=0)
        return losses, objective.cautious_temperature(found, truth)

    def fit(
        self,
        design: Architecture,
        temperature: float = 1.0,
        fold: int | None = None,
        progress: Progress = silent,
    ) -> Head:
        """A head that learns from all the windows, or more briefly from all but one fold's."""
        features = replace(self._plain, summarised=design.summarised)
        if design.filters:
            features = replace(features, bank=self._pool.take(self._filters(design.filters, fold)))
        windows = self._aligned if design.linear else self._windows
        if design.linear:
            model = self._linear(features, design, fold, temperature)
            return Head(
                replace(model, features=windows.series.features, window=windows.length), features
            )
        learner = self._options.learner
        if fold is not None:
            windows = windows.take(windows.outside(self.folds[fold])).thinned(_TRIAL_WINDOWS)
            if learner.family in (Mlp, Auto):  # comparing families in each trial takes minutes
                learner = replace(learner, family=Mlp)
                learner = learner.with_defaults(steps=_TRIAL_STEPS, skip=TRIED_STAGES)
        learnt = learner.fit(windows.table(features.value), self._seed, progress).model
        program = Program(features.scaled, graft(learnt.program, features.value))
        model = replace(
            learnt, program=program, features=windows.series.features, window=windows.length
        )
        return Head(model, features)

    @cached_property
    def _pool(self) -> Bank:
        scaled = self._aligned.values(self._plain.scaled)
        examples = scaled.reshape(len(scaled), self._plain.window, -1)
        return Bank.draw(examples, np.random.default_rng(self._seed))

    @cached_property
    def _pool_rows(self) -> Ints:
        """The summary, the bands and the counts of every filter drawn, for each aligned window."""
        return self._aligned.values(replace(self._plain, bank=self._pool).value)

    def _known(self, fold: int | None) -> tuple[Ints, Floats]:
        """The `_pool_rows` outside a fold, and what a ridge regression is to make of them."""
        rows = slice(None) if fold is None else self._aligned.outside(self.folds[fold])
        answers: NDArray[Any] = self._aligned.answers[rows]
        if classes := self._windows.series.classes:
            return self._pool_rows[rows], np.eye(len(classes))[answers]
        return self._pool_rows[rows], answers / np.where(answers.std(0), answers.std(0), 1)

    def _filters(self, size: int, fold: int | None) -> Ints:
        key = -1 if fold is None else fold
        if (key, size) not in self._kept:
            sizes = sorted({size, *BANK_SIZES}, reverse=True)
            rows, wanted = self._known(fold)
            inputs = standardised(rows)[0]
            if self._windows.series.classes:
                inputs /= class_scatter(inputs, wanted)
            found = pruned(inputs, rows.shape[1] - self._pool.size, wanted, sizes)
            self._kept |= {(key, each): kept for each, kept in zip(sizes, found, strict=True)}
        return self._kept[key, size]

    def _linear(
        self, features: Features, design: Architecture, fold: int | None, temperature: float
    ) -> Model:
        """Counts and bands go in as they are. The summary's far larger sums are narrowed."""
        rows, wanted = self._known(fold)
        plain = features.plain.size
        rows = rows[
            :, feature_columns(rows.shape[1] - self._pool.size, self._filters(design.filters, fold))
        ]
        _, mean, deviation = standardised(rows[:, :plain])
        scale = _STEPS_PER_DEVIATION / deviation
        narrowed = rescale(features.plain, scale, -_TOP, _TOP, offset=np.rint(mean))
        rows[:, :plain] = narrowed.compute(rows[:, :plain].T).T
        inputs = joined([narrowed, part(features.value, range(plain, features.value.size))])
        linear = fit_ridge(rows, wanted)
        step = max(float(np.abs(linear.weights).max()) / _LARGEST_WEIGHT, _FINEST_STEP)
        weights = np.rint(linear.weights / step)
        # The bias makes up for what rounding the weights does to an average window.
        bias = np.rint(linear(rows).mean(axis=0) / step - rows.mean(axis=0) @ weights)
        scores = Dense(inputs, weights.T, bias).labelled("class scores")
        series, family = self._windows.series, self._options.learner.configured
        assert isinstance(family, Mlp | Auto)
        whole = replace(series, features=series.features * features.window)
        model = classifier(whole, features.scaled, scores, _NATS * step / temperature, family)
        return replace(model, training=Training(holds_rows=False))
