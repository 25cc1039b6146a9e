"""CPU time and peak memory to turn a CSV file into a data set, beside plain parsers.

Each figure comes from a fresh process.

    python -m benchmarks.loading
"""

import importlib.util
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

READERS = {
    "mcutrain": ("from mcutrain import load_dataset", "load_dataset(path)"),
    "numpy": ("import numpy", "numpy.loadtxt(path, 'f8,' * 10 + 'O', delimiter=',', skiprows=1)"),
    "pandas": ("import pandas", "pandas.read_csv(path)"),
}
PROGRAM = """
import resource, sys, time
{setup}
path, start = sys.argv[1], time.process_time()
{call}
megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
print(f"{{time.process_time() - start:5.2f}} s {{megabytes:5.0f}} MB")
"""


def write_table(path: Path, rows: int) -> None:
    """Ten decimal columns and a label."""
    generator = np.random.default_rng(0)
    with path.open("w") as file:
        file.write(",".join(f"x{number}" for number in range(10)) + ",label\n")
        for label in ("idle", "run"):
            for _ in range(rows // 2_000):
                np.savetxt(file, generator.normal(size=(1_000, 10)), "%.4f," * 10 + label)


def measure(reader: str, path: Path) -> str:
    """One reader's figures."""
    setup, call = READERS[reader]
    command = [sys.executable, "-c", PROGRAM.format(setup=setup, call=call), str(path)]
    return subprocess.check_output(command, text=True).rstrip()


def main() -> None:
    """Print the table."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for rows in (100_000, 1_000_000):
            write_table(path, rows)
            for reader in filter(importlib.util.find_spec, READERS):
                print(f"{rows:>9,} rows  {reader:<26}{measure(reader, path)}")
            with path.open("a") as file:
                file.write("NA," * 10 + "idle\n")
            print(f"{rows:>9,} rows  {'mcutrain, missing cells':<26}{measure('mcutrain', path)}")


if __name__ == "__main__":
    main()
