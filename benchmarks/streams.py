"""Events, recordings and anomalies, each with default options and in integers.

    python -m benchmarks.streams [events recordings fan pumps rankings windows pushes]

Nothing was chosen by these test rows. SKAB and the Numenta Anomaly Benchmark have other files,
which the anomaly score was developed on.
"""

import json

import numpy as np
from sklearn.metrics import roc_auc_score

import mcutrain
from benchmarks.running import PUBLISHED, run_parts, timed

WAND = PUBLISHED / "wand"
SEEDS = (0, 1, 2)
PUMP_TRAINING_ROWS = 400


def clips(folder, pattern="*", **options):
    return [np.loadtxt(path, delimiter=",", **options) for path in sorted(folder.glob(pattern))]


def events():
    others = np.concatenate(clips(WAND / "test", "_*", skiprows=1))[:, 1:]
    for seed in SEEDS:
        model, seconds = timed(mcutrain.train, WAND / "train", test=WAND / "test", seed=seed)
        found = mcutrain.evaluate(model, WAND / "stream.csv")["events"]
        names = [feature.name for feature in model.features]
        idle = mcutrain.simulate(model, dict(zip(names, others.T, strict=True))).columns["event"]
        print(
            f"seed {seed}: {model.scores['accuracy']:.1%} of recordings; {found['once']} of "
            f"{found['expected']} once and rightly, {found['wrong'] + found['false']} other "
            f"events, delay {found['delay']}; {sum(map(bool, idle))} in idle recordings; "
            f"{seconds:.1f} CPU s",
            flush=True,
        )


def recordings(seeds=SEEDS):
    means = []
    for path in sorted((PUBLISHED / "series").glob("*.npz")):
        runs = [timed(mcutrain.train, path, seed=seed) for seed in seeds]
        scores = [100 * model.scores["accuracy"] for model, _ in runs]
        flash = mcutrain.build(runs[0][0], board="pico", optimize="size").flash_bytes
        means.append(np.mean(scores))
        print(
            f"{path.stem:14}{means[-1]:6.1f}%  {np.round(scores, 1).tolist()}  {flash:,} B "
            f"with the harness, {np.mean([seconds for _, seconds in runs]):.1f} CPU s",
            flush=True,
        )
    print(f"{'mean':14}{np.mean(means):6.1f}%")


def alarms(model, data, column="anomaly"):
    return np.nan_to_num(mcutrain.simulate(model, data).columns[column].astype(float))


def fan():
    model, seconds = timed(mcutrain.train, PUBLISHED / "fan" / "normal", anomaly=True)
    for kind in ("normal-later", "faster", "stopped", "unbalanced"):
        alarmed = [alarms(model, clip).any() for clip in clips(PUBLISHED / "fan" / kind)]
        print(f"{kind:14}an alarm in {np.mean(alarmed):.1%} of {len(alarmed)} clips")
    print(f"{seconds:.1f} CPU s")


def after_training(readings, count, labels):
    """The scores and labels of the readings after the first `count`, which are trained on."""
    model = mcutrain.train(readings[:count], anomaly=True)
    return alarms(model, readings, "anomaly_score")[count:], labels[count:]


def pump_logs(paths):
    logs = (np.genfromtxt(path, delimiter=";", skip_header=1) for path in paths)
    return [after_training(log[:, 1:9], PUMP_TRAINING_ROWS, log[:, 9] > 0) for log in logs]


def pumps(paths=None):
    logs = pump_logs(paths or sorted((PUBLISHED / "skab").glob("*.csv")))
    scores, labels = map(np.concatenate, zip(*logs, strict=True))
    flagged = scores >= 1
    f1 = 2 * (flagged & labels).sum() / (flagged.sum() + labels.sum())
    auc = np.mean([roc_auc_score(labels, scores) for scores, labels in logs])
    print(f"SKAB: F1 {f1:.3f} with {flagged[~labels].mean():.1%} false alarms; AUC {auc:.3f}")


def numenta(paths):
    """Each file is trained on its first 15%, or up to its first labelled window."""
    spans = json.loads((PUBLISHED / "nab" / "combined_windows.json").read_text())
    spans = {
        name.rpartition("/")[2]: np.array(each, "datetime64[s]") for name, each in spans.items()
    }
    for path in paths:
        cells = np.loadtxt(path, str, delimiter=",", skiprows=1)
        times, own = cells[:, :1].astype("datetime64[s]"), spans[path.name]
        labels = ((times >= own[:, 0]) & (times <= own[:, 1])).any(axis=1)
        count = min(len(times) * 15 // 100, labels.argmax())
        yield roc_auc_score(*after_training(cells[:, 1].astype(float), count, labels)[::-1])


def unseen_activities(names):
    """Each class in turn is left out of training, and is the anomaly among the test recordings."""
    for name in names:
        arrays = np.load(PUBLISHED / "series" / f"{name}.npz")
        for label in np.unique(arrays["y_train"]):
            model = mcutrain.train(arrays["x_train"][arrays["y_train"] != label], anomaly=True)
            count, length, _ = arrays["x_test"].shape
            scores = alarms(model, arrays["x_test"], "anomaly_score").reshape(count, length)[:, 32:]
            yield roc_auc_score(np.repeat(arrays["y_test"] == label, length - 32), scores.ravel())


def rankings():
    print(f"NAB: AUC {np.mean([*numenta(sorted((PUBLISHED / 'nab').glob('*.csv')))]):.3f}")
    print(
        f"An unseen activity: AUC {np.mean([*unseen_activities(['Epilepsy', 'BasicMotions'])]):.3f}"
    )


def windows():
    rng = np.random.default_rng(0)
    ticks = np.arange(60_000)
    labels = ticks // 6000 % 2
    readings = np.sin(ticks / (7 + labels)) + rng.normal(0, 1, len(ticks))
    jobs = {"classes": {"x": readings, "state": np.array(["a", "b"])[labels]}, "forecast": readings}
    for name, data in jobs.items():
        seconds = [timed(mcutrain.train, data, window=window)[1] for window in (200, 2000)]
        print(f"{name:10}window 200: {seconds[0]:.1f} CPU s; window 2,000: {seconds[1]:.1f} CPU s")


def pushes():
    jobs = {
        "wand": (WAND / "train", {}),
        "CWRU": (PUBLISHED / "series" / "CWRU.npz", {"hop": 256, "bank": 48}),
        "fan": (PUBLISHED / "fan" / "normal", {"anomaly": True}),
    }
    for name, (data, options) in jobs.items():
        model = mcutrain.train(data, **options)
        verdict = mcutrain.verify(model, board="pico", emulate=True, samples=50)
        print(
            f"{name:6}{verdict.cycles_per_push:9,.0f} cycles per push, at worst "
            f"{verdict.worst_push_cycles:,}; {verdict.mismatches} mismatches; accuracy "
            f"{model.scores.get('accuracy')}",
            flush=True,
        )


if __name__ == "__main__":
    parts = (events, recordings, fan, pumps, rankings, windows, pushes)
    run_parts({each.__name__: each for each in parts})
