import multiprocessing
import threading

import numpy as np
import pytest

import fhat as fh
from fhat.numerics.threads import parallel_map


def test_nested_maps_keep_their_order():
    table = parallel_map(lambda a: parallel_map(lambda b: a * b, range(4)), range(5))
    assert table == np.outer(range(5), range(4)).tolist()


def test_an_error_stops_the_remaining_work():
    started = []

    def work(item):
        started.append(item)
        threading.Event().wait(0.01)
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        parallel_map(work, range(5000))
    assert len(started) < 5000


def _sum_in_pool():
    assert sum(parallel_map(abs, range(-3, 0))) == 6


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_gets_its_own_pool():
    _sum_in_pool()
    child = multiprocessing.get_context("fork").Process(target=_sum_in_pool)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_a_large_fit_is_the_same_on_one_thread_and_two():
    x = np.random.default_rng(0).normal(size=(150_000, 6))
    try:
        fits = [fh.set_threads(threads) or fh.lm(x[:, 1:], x[:, 0]).tidy() for threads in (1, 2)]
    finally:
        fh.set_threads(None)
    assert fits[0].equals(fits[1])
