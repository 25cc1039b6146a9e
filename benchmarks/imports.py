"""What importing costs in accuracy.

    python -m benchmarks.imports

Each original learns from some rows, which also calibrate its import, and both are scored on others.
"""

import warnings
from dataclasses import replace

import numpy as np
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mcutrain
from benchmarks import tables
from benchmarks.rigs.exports import EXPORTS, rows_of
from benchmarks.running import timed

BROKEN = "wine-normalised_keras_tensorflow.onnx"


def report(name: str, importer, *arguments) -> None:
    model, seconds = timed(importer, *arguments)
    scores = model.scores
    if "accuracy" in scores:
        figures = [f"{scores[key]:.2%}" for key in ("float_accuracy", "accuracy", "agreement")]
    else:
        figures = [f"{scores[key]:.4g}" for key in ("float_rmse", "rmse", "difference")]
    print(f"| {name} | {scores['rows']:,} | {' | '.join(figures)} | {seconds:.1f} |")


def main() -> None:
    warnings.simplefilter("ignore")
    print("| Model | Test rows | Original | Imported | Agreement, or RMS difference | CPU s |")
    print("| --- | --- | --- | --- | --- | --- |")
    for path in sorted(EXPORTS.glob("*.onnx")):
        # One export cannot run, and one picks its columns by name, which a data set does not.
        if path.name != BROKEN and "columns" not in path.name:
            frame, answers = rows_of(path.name)
            rows = mcutrain.load_dataset(frame, answers=answers)
            halves = replace(rows.take(np.s_[::2]), test=rows.take(np.s_[1::2]))
            report(path.stem, mcutrain.import_onnx, path, halves)
    for name in tables.FILES:
        rows, test, _, _ = next(tables.trials(name, 1))
        kind = MLPClassifier if rows.classes else MLPRegressor
        network = kind(hidden_layer_sizes=(32,), max_iter=1000, random_state=0)
        answers = np.array(rows.classes)[rows.answers] if rows.classes else rows.answers.ravel()
        pipeline = make_pipeline(StandardScaler(), network).fit(rows.readings, answers)
        report(name, mcutrain.from_sklearn, pipeline, replace(rows, test=test))


if __name__ == "__main__":
    main()
