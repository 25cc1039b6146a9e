"""Series models beside their baselines.

    python -m benchmarks.series [forecasts anomalies activities scaling cycles]

Beside the published files, series come with statsmodels and pmdarima, and exercises with seglearn.
"""

import tempfile
import tracemalloc
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import mcutrain
from benchmarks.running import PUBLISHED, run_parts, timed
from mcutrain.data.tables.reading import read_table

MACHINE = PUBLISHED / "machine_temperature_system_failure.csv"
FAILURES = (
    ("2013-12-10T06:25", "2013-12-12T05:35"),
    ("2013-12-15T17:50", "2013-12-17T17:00"),
    ("2014-01-27T14:20", "2014-01-29T13:30"),
    ("2014-02-07T14:55", "2014-02-09T14:05"),
)
WINDOW = 16


def mackey_glass(length=3000):
    """Delay 17, by Euler steps of 0.1, taken every 6 time units once it has settled."""
    values = [1.2] * 171
    for _ in range((length + 200) * 60):
        delayed = values[-171]
        values.append(values[-1] + 0.1 * (0.2 * delayed / (1 + delayed**10) - 0.1 * values[-1]))
    return np.array(values[::60][-length:])


def henon(length=3000):
    values = [0.1, 0.1]
    for _ in range(length):
        values.append(1 - 1.4 * values[-1] ** 2 + 0.3 * values[-2])
    return np.array(values[2:]) + np.random.default_rng(0).normal(0, 0.01, length)


def developed_on():
    yield "airline", PUBLISHED / "airline-passengers.csv", None
    yield "sunspots", PUBLISHED / "monthly-sunspots.csv", None
    yield "machine temperature", MACHINE, None
    yield "pollution", PUBLISHED / "pollution.csv", "pm2.5"
    yield "Mackey-Glass", mackey_glass(), None


def unseen():
    import pmdarima.datasets as pm
    import statsmodels.datasets as sm

    yield "Henon map, noisy", henon(), None
    yield "room CO2", PUBLISHED / "occupancy_datatest2.txt", "CO2"
    yield "room humidity", PUBLISHED / "occupancy_datatraining.txt", "Humidity"
    yield "Mauna Loa CO2", sm.co2.load().data.to_numpy(), None
    yield "sea temperature", sm.elnino.load().data.to_numpy()[:, 1:].ravel(), None
    for name in ("taylor", "wineind", "ausbeer", "lynx", "heartrate", "woolyrnq"):
        yield name, getattr(pm, f"load_{name}")(), None


def forecasts():
    print("one-step RMSE           last value      AR(16)    mcutrain   ratio  CPU s")
    for name, data, target in (*developed_on(), *unseen()):
        model, seconds = timed(mcutrain.train, data, window=WINDOW, target=target)
        scores = model.scores
        figures = "".join(f"{scores[key]:12.4g}" for key in ("baseline", "linear_rmse", "rmse"))
        ratio = scores["rmse"] / scores["linear_rmse"]
        print(f"{name:22}{figures}{ratio:8.3f}{seconds:7.1f}", flush=True)


def anomalies():
    times, readings = (column.values for column in read_table(MACHINE).columns)
    trained = int(0.09 * len(readings))
    model = mcutrain.train(readings[:trained], window=WINDOW, anomaly=True)
    flags = {"mcutrain": mcutrain.simulate(model, MACHINE).columns["anomaly"] == 1}
    for length in (32, 288):
        past = sliding_window_view(readings[:-1], length)
        distances = np.abs(readings[length:] - past.mean(axis=1)) / past.std(axis=1)
        for limit in (3, 4.5):
            flags[f"z-score over {length} > {limit}"] = np.pad(distances > limit, (length, 0))
    spans = np.array(FAILURES, "datetime64[s]").astype(float)
    inside = (times >= spans[:, :1]) & (times <= spans[:, 1:])
    others = ~inside.any(axis=0) & (np.arange(len(times)) >= trained)
    for name, flagged in flags.items():
        counts = (flagged & inside).sum(axis=1).tolist()
        print(
            f"{name:24} flags in each window {counts}, of the others {flagged[others].mean():.2%}"
        )


def exercises(subjects, length=100):
    """Half-overlapping windows of two seconds, from recordings of these subjects."""
    path = Path(find_spec("seglearn").origin).parent / "data" / "watch_dataset.npy"
    watch = np.load(path, allow_pickle=True).item()
    chosen = np.flatnonzero(np.isin(watch["subject"], subjects))
    recordings = [(watch["X"][index], watch["y"][index]) for index in chosen]
    cut = [sliding_window_view(x, length, axis=0)[:: length // 2] for x, _ in recordings]
    labels = np.repeat([label for _, label in recordings], [len(each) for each in cut])
    return recordings, np.concatenate(cut).transpose(0, 2, 1), labels


def activities():
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    def statistics(windows):
        return np.hstack([each(windows, axis=1) for each in (np.mean, np.std, np.min, np.max)])

    views = {"windows": lambda windows: windows.reshape(len(windows), -1), "statistics": statistics}
    results = {}
    for tested in np.arange(1, 11).reshape(5, 2):
        recordings, known, known_labels = exercises(np.setdiff1d(np.arange(1, 11), tested))
        _, windows, labels = exercises(tested)
        with tempfile.TemporaryDirectory() as folder:
            for readings, label in recordings:
                with Path(folder, f"{label}.csv").open("a") as file:
                    np.savetxt(file, readings, "%.6f", ",", footer="\n", comments="")
            model = mcutrain.train(folder, window=100, task="classify", test=folder)
        results.setdefault("mcutrain", []).append(np.mean(model.predict(windows) == labels))
        for name, view in views.items():
            peer = make_pipeline(StandardScaler(), MLPClassifier(32, max_iter=1000, random_state=0))
            accuracy = peer.fit(view(known), known_labels).score(view(windows), labels)
            results.setdefault(f"scikit-learn on {name}", []).append(accuracy)
    for name, each in results.items():
        print(f"{name:28}{np.mean(each):7.1%}  by pair of subjects: {np.round(each, 3).tolist()}")


def scaling():
    cycle = mackey_glass()
    for length in (10_000, 100_000, 1_000_000):
        readings = np.resize(cycle, length) + np.random.default_rng(0).normal(0, 0.01, length)
        _, seconds = timed(mcutrain.train, readings, window=WINDOW)
        tracemalloc.start()
        mcutrain.train(readings, window=WINDOW)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"{length:>9,} readings: {seconds:5.1f} CPU s, {peak / 2**20:4.0f} MiB", flush=True)


def cycles():
    jobs = {
        "linear forecast": ("sines", {}),
        "with an anomaly score": ("sines", {"anomaly": True}),
        "with a network": (MACHINE, {"window": WINDOW}),
        "gestures, 119 x 6": (PUBLISHED / "gestures", {}),
    }
    for name, (data, options) in jobs.items():
        model = mcutrain.train(data, **options)
        image = mcutrain.build(model, board="pico")
        verdict = mcutrain.verify(model, board="pico", emulate=True, samples=300)
        print(
            f"{name:28}{verdict.cycles_per_push:9,.0f} cycles per push, "
            f"{image.weight_bytes:,} B of weights, {verdict.mismatches} mismatches"
        )


if __name__ == "__main__":
    run_parts({each.__name__: each for each in (forecasts, anomalies, activities, scaling, cycles)})
