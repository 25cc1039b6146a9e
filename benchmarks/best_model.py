"""`--model auto` in 32 KiB and the default network, beside scikit-learn on the drawn tables.

    python -m benchmarks.best_model [--folds N] [--cache DIR] [--second] [TABLE...]

The targets, as geometric means of the ratios of errors: auto has 15% less than the better of an
unlimited random forest and unlimited histogram boosting, and the default has 15% less than
scikit-learn's network. Half a mistake is added to each count, so that no ratio is 0 or infinite.
"""

import argparse
import warnings
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from sklearn import ensemble
from sklearn.exceptions import ConvergenceWarning

from benchmarks import accuracy, tables
from benchmarks.running import timed
from mcutrain.workflows.train import fit_model


def auto(train, test, seed):
    model = fit_model(train, "auto", seed=seed, max_flash="32k")
    outputs = model.run(test.readings)
    return model.class_indices(outputs) if train.classes else model.decode(outputs)


def trees(kind, train, test, seed):
    learner = getattr(ensemble, kind + ("Classifier" if train.classes else "Regressor"))
    fitted = learner(random_state=seed).fit(train.readings, train.answers.ravel())
    return fitted.predict(test.readings)


LEARNERS = {
    "auto": auto,
    "forest": partial(trees, "RandomForest"),
    "boosting": partial(trees, "HistGradientBoosting"),
    "default": accuracy.ours,
    "network": accuracy.peer,
}


def error_of(learner, name, folds, cache):
    """The share of mistakes or the RMSE over the first of five folds, and a fit's CPU seconds."""
    misses, seconds = [], []
    for fold, (train, test, _, seed) in enumerate(islice(tables.trials(name, 1), folds)):
        path = cache and cache / f"{name}-{learner}-{fold}.npz"
        if path and path.exists():
            answers, taken = np.load(path).values()
        else:
            answers, taken = timed(LEARNERS[learner], train, test, seed)
            if path:
                np.savez(path, answers, taken)
        misses.extend(np.ravel(answers) - test.answers.ravel())
        seconds.append(taken)
    if tables.load(name).classes:
        return (np.count_nonzero(misses) + 0.5) / len(misses), np.mean(seconds)
    return np.sqrt(np.mean(np.square(misses))), np.mean(seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=tables.DRAWN)
    parser.add_argument("--second", action="store_true", help="take the second draw of tables")
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--cache", type=Path, help="a folder that keeps every fit's answers")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    print(f"| Table | {' | '.join(LEARNERS)} | auto's fit, s |")
    ratios = []
    for name in tables.SECOND_DRAW if arguments.second else arguments.names:
        found = [error_of(each, name, arguments.folds, arguments.cache) for each in LEARNERS]
        best, forest, boosting, default, network = errors = [error for error, _ in found]
        ratios.append((best / min(forest, boosting), default / network))
        cells = " | ".join(f"{error:.4g}" for error in errors)
        print(f"| {name} | {cells} | {found[0][1]:.1f} |", flush=True)
    for title, logs in zip(("auto", "the default"), np.sort(np.log(ratios).T), strict=True):
        mean, others, median = 1 - np.exp([logs.mean(), logs[1:].mean(), np.median(logs)])
        print(
            f"Less error, {title}: {mean:.1%} (target 15%), {others:.1%} without its best table, "
            f"median {median:.1%}"
        )


if __name__ == "__main__":
    main()
