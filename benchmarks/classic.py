"""The classic families on the host: beside floating point, scikit-learn's SVC, and MiniSom.

python -m benchmarks.classic [kernels map] [--tables NAME...]
"""

import argparse

import numpy as np
from minisom import MiniSom
from sklearn.datasets import load_digits
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import mcutrain
from benchmarks import tables
from benchmarks.running import timed
from mcutrain.workflows.train import run_training

TABLES = ("sonar", "wheat-seeds", "banknote", "optdigits")


def accuracies(name):
    """SVC, then the integer and the floating-point RBF and PNN, and what the last fit cost."""
    right, rows, costs = np.zeros(5), 0, {}
    for train, test, _, seed in tables.trials(name, 1):
        peer = make_pipeline(StandardScaler(), SVC()).fit(train.readings, train.answers)
        found = [peer.score(test.readings, test.answers)]
        for family in ("rbf", "pnn"):
            trained, seconds = timed(run_training, train, test=test, model=family, seed=seed)
            found += [trained.model.scores[key] for key in ("accuracy", "float_accuracy")]
            costs[family] = f"{trained.model.training['units']} units, {seconds:.1f} s"
        right, rows = right + len(test) * np.array(found), rows + len(test)
    return 100 * right / rows, costs.values()


def kernels(names):
    print("| Table | SVC | RBF | in float | PNN | in float | RBF fit | PNN fit |")
    results = []
    for name in names:
        found, costs = accuracies(name)
        results.append(found)
        print("|", " | ".join([name, *(f"{each:.1f}" for each in found), *costs]), "|", flush=True)
    svc, rbf, rbf_float, pnn, pnn_float = np.transpose(results)
    print("| Mean |", " | ".join(f"{each:.1f}" for each in np.mean(results, axis=0)), "|")
    print(f"RBF less SVC: {np.mean(rbf - svc):+.1f} points (target: at least -2)")
    worst = max(np.max(rbf_float - rbf), np.max(pnn_float - pnn))
    print(f"The most that quantising cost: {worst:.1f} points (target: at most 1)")


def minisom(pixels, sigma):
    peer = MiniSom(10, 10, pixels.shape[1], sigma=sigma, random_seed=0)
    peer.pca_weights_init(pixels)
    peer.train(pixels, 10 * len(pixels), random_order=True)
    return peer


def maps():
    """Ours is timed from the array to the scored integer model, and theirs to float weights."""
    pixels = load_digits().data / 16
    print("| Map | CPU seconds | Quantisation error | Topographic error |")
    for sigma, radius in ((1, None), (3, 1.0)):
        runs = [timed(minisom, pixels, sigma) for _ in range(3)]
        peer, theirs = min(runs, key=lambda run: run[1])
        errors = f"{peer.quantization_error(pixels):.3f} | {peer.topographic_error(pixels):.3f}"
        print(f"| MiniSom, sigma {sigma} | {theirs:.3f} | {errors} |")
        runs = [timed(mcutrain.train, pixels, model="som", radius=radius) for _ in range(3)]
        model, ours = min(runs, key=lambda run: run[1])
        errors = "{quantisation_error:.3f} | {topographic_error:.3f}".format(**model.scores)
        title = f"--radius {radius}" if radius else "default"
        print(f"| mcutrain, {title} | {ours:.3f} ({theirs / ours:.1f}x, target 5x) | {errors} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["kernels", "map"])
    parser.add_argument("--tables", nargs="+", default=TABLES)
    arguments = parser.parse_args()
    if "kernels" in arguments.parts:
        kernels(arguments.tables)
    if "map" in arguments.parts:
        maps()
