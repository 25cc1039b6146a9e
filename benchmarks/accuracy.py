"""mcutrain's default integer model beside scikit-learn's 32-unit MLP, table by table.

    python -m benchmarks.accuracy [--repeats N] [--cache DIR] [TABLE...]

The target: never worse by over two standard errors, and 15% less error on average, leaving out
the best table and any on which the peer makes no error.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import tables
from mcutrain.workflows.train import fit_model


def peer(train, test, seed):
    settings = {"hidden_layer_sizes": (32,), "max_iter": 1000, "random_state": seed}
    if train.task == "classify":
        network = MLPClassifier(**settings)
    else:
        network = TransformedTargetRegressor(MLPRegressor(**settings), transformer=StandardScaler())
    pipeline = make_pipeline(StandardScaler(), network).fit(train.readings, train.answers.ravel())
    return pipeline.predict(test.readings)


def ours(train, test, seed):
    model = fit_model(train, seed=seed)
    outputs = model.run(test.readings)
    return model.class_indices(outputs) if train.task == "classify" else model.decode(outputs)


def row_losses(learner, name, repeats):
    """Each row's 0/1 loss or squared error over the repeats, and the CPU seconds of one fit."""
    totals, start, fits = {}, time.process_time(), 0
    for train, test, rows, seed in tables.trials(name, repeats):
        misses = learner(train, test, seed) - test.answers.ravel()
        for row, loss in zip(rows, misses != 0 if train.classes else misses**2, strict=True):
            totals[row] = totals.get(row, 0) + loss / repeats
        fits += 1
    losses = np.array([totals[row] for row in sorted(totals)])
    return losses, (time.process_time() - start) / fits


def peer_losses(name, repeats, cache):
    path = cache and cache / f"{name}-{repeats}.npz"
    if path and path.exists():
        return tuple(np.load(path).values())
    result = row_losses(peer, name, repeats)
    if path:
        np.savez(path, *result)
    return result


def compare(name, repeats, cache):
    """Print a table's line, and give the ratio of the errors."""
    theirs, their_time = peer_losses(name, repeats, cache)
    mine, my_time = row_losses(ours, name, repeats)
    classes = bool(tables.load(name).classes)
    error, their_error = (each.mean() if classes else each.mean() ** 0.5 for each in (mine, theirs))
    gaps = mine - theirs
    standard_errors = gaps.mean() / (gaps.std() / len(gaps) ** 0.5) if gaps.any() else 0
    ratio = error / their_error if their_error else np.nan
    shown = " | ".join(f"{each:.2%}" if classes else f"{each:.3g}" for each in (error, their_error))
    print(
        f"| {name}{' *' * (name in tables.UNSEEN)} | {shown} | {ratio:.2f} "
        f"| {standard_errors:+.1f} | {my_time:.1f} | {their_time:.1f} |",
        flush=True,
    )
    return ratio


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=tables.NAMES)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the peer's results")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    print("| Table (* unseen) | mcutrain | scikit-learn | Ratio | Gap, SE | Fit, s | Peer fit, s |")
    ratios = {name: compare(name, arguments.repeats, arguments.cache) for name in arguments.names}
    tuned = set(ratios) - set(tables.UNSEEN)
    for title, names in (("All", ratios), ("Tuned on", tuned), ("Unseen", set(ratios) - tuned)):
        kept = sorted(ratios[name] for name in names if not np.isnan(ratios[name]))[1:]
        if kept:
            print(f"{title}: {1 - np.mean(kept):.1%} less error over {len(kept)} tables")


if __name__ == "__main__":
    main()
