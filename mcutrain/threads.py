"""One BLAS thread for our matrix products.

They are small, so waking a thread costs more than it saves, and while another program holds a core
the threads spin as they wait for each other: ten times the time, measured on two cores.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

USERS_CHOICE = "OMP_NUM_THREADS"
"""The variable that OpenBLAS and MKL both read. Where it is set, it decides."""


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit NumPy's BLAS within a block or a function, and restore it afterwards."""
    if USERS_CHOICE in os.environ:
        yield
    else:
        with _libraries().limit(limits=1):
            yield


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
