"""What the benchmarks share: where the data is, the clock, and the choice of parts to run."""

import os
import sys
import time
from pathlib import Path

_BESIDE_THE_CLONE = Path(__file__).resolve().parents[2] / "shared" / "data"
PUBLISHED = Path(os.environ.get("MCUTRAIN_BENCHMARK_DATA", _BESIDE_THE_CLONE))
"""The folder of published data files, which docs/results.md lists."""


def timed(function, /, *arguments, **options):
    """What a call gives, and the CPU seconds that it takes."""
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def run_parts(parts):
    """Call those of `parts` that the command line names, or all of them."""
    if unknown := set(sys.argv[1:]) - set(parts):
        sys.exit(f"There is no part {min(unknown)}. Choose from {', '.join(parts)}.")
    for name in sys.argv[1:] or parts:
        parts[name]()
