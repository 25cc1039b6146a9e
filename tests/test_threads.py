import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import mcutrain


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


@pytest.mark.parametrize(("chosen", "meanwhile"), [(None, 1), ("2", 2)])
def test_training_takes_one_thread_unless_the_user_chose(monkeypatch, chosen, meanwhile):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    if chosen:
        monkeypatch.setenv("OMP_NUM_THREADS", chosen)
    seen = set()
    with threadpool_limits(2, "blas"):
        if blas_threads() != {2}:
            pytest.skip("this BLAS has no threads to limit")
        mcutrain.train("digits5x7", steps=10, progress=lambda *_: seen.update(blas_threads()))
        assert (min(seen), blas_threads()) == (meanwhile, {2})
