"""The same trees in mcutrain and in emlearn, on the emulated Cortex-M0+.

    python -m benchmarks.trees

The target: half of emlearn's flash, and no more cycles. Both get the same whole numbers, and
emlearn's two forms are each built by gcc at -Os and -O2, of which its best figures count. Our two
goals were tuned with the first four forests in view, and not the others.
"""

from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import mcutrain
from benchmarks import tables
from benchmarks.rigs.metering import PICO, SMALL, measure_model
from benchmarks.rigs.rp2040 import measure

FORESTS = {
    "segment, 30 trees of depth 6": ("segment", RandomForestClassifier(30, max_depth=6)),
    "segment, 30 whole trees": ("segment", RandomForestClassifier(30)),
    "concrete, 100 trees of depth 4": ("concrete", RandomForestRegressor(100, max_depth=4)),
    "concrete, 30 trees of depth 7": ("concrete", RandomForestRegressor(30, max_depth=7)),
    "vowel, 20 trees of depth 8": ("vowel", RandomForestClassifier(20, max_depth=8)),
    "wdbc, 50 whole trees": ("wdbc", RandomForestClassifier(50)),
    "airfoil, 20 trees of depth 6": ("airfoil", RandomForestRegressor(20, max_depth=6)),
}
TOP, TIMED_ROWS = 253, 6  # readings are bytes, as both can take them


def in_emlearn(forest, rows, method):
    """Its fewest bytes and its fewest cycles."""
    with np.errstate():  # importing emlearn makes every underflow an error
        import emlearn

        text = emlearn.convert(forest, method=method).save(name="net", include_proba=False)
    kind = "int32_t" if hasattr(forest, "classes_") else "float"
    text += f"""
        void infer(const int16_t *input, {kind} *output) {{
            *output = net_predict(input, {rows.shape[1]});
        }}"""
    files = dict.fromkeys(("stdlib.h", "stdio.h", "string.h"), "#include <stddef.h>\n")
    files["math.h"] = "#define NAN 0\n#define INFINITY 1e38f\n"
    files["memory.c"] = """void *memset(void *to, int byte, unsigned count) {
        for (volatile char *at = to; count--;) *at++ = byte;
        return to;
    }"""
    flags = ["-w", "-I", str(Path(emlearn.includedir)), "-DEML_LOG_ENABLE=0"]
    runs = [
        measure(
            files | {"net.c": text},
            "infer",
            rows.astype("<i2"),
            1,
            "arm-none-eabi-gcc",
            [*flags, level],
        )
        for level in ("-Os", "-O2")
    ]
    return min(run.flash_bytes for run in runs), min(run.cycles for run in runs)


def by_majority(forest):
    """emlearn counts each tree's best class alone, so mcutrain is given such leaves too."""
    for member in forest.estimators_ if hasattr(forest, "classes_") else ():
        shares = member.tree_.value
        shares[:, 0] = np.eye(shares.shape[2])[shares[:, 0].argmax(axis=1)]
    return forest


def main():
    print("| Forest | Splits | For speed | For size | emlearn inline | emlearn loadable |")
    for title, (name, forest) in FORESTS.items():
        table = tables.load(name)
        low, span = table.readings.min(axis=0), np.maximum(np.ptp(table.readings, axis=0), 1e-9)
        X = np.rint((table.readings - low) / span * TOP)
        forest = by_majority(forest.set_params(random_state=0).fit(X, table.answers.ravel()))
        model, rows = mcutrain.from_sklearn(forest, X), X[:: len(X) // TIMED_ROWS]
        ours = [measure_model(model, target, model.encode(rows)) for target in (PICO, SMALL)]
        costs = [(each.flash_bytes, each.cycles) for each in ours]
        costs += [in_emlearn(forest, rows, method) for method in ("inline", "loadable")]
        cells = " | ".join(f"{size:,} / {cycles:,.0f}" for size, cycles in costs)
        print(f"| {title} | {len(model.program.trees[0].columns):,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
