"""Repeatable use of the global generators, from which DEAP's operators draw."""

import math
import random
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any

import numpy as np

_LOCK = threading.RLock()
_TRIAL = 30  # quick calls that draw nothing, after which seeding stops
_QUICK = 2e-4  # seconds


class _Thread(threading.local):
    held = nested = False


_thread = _Thread()


def generator(seed: int) -> np.random.Generator:
    """Make a run's generator. SFC64 is NumPy's fastest, and draws are much of a run's time."""
    return np.random.Generator(np.random.SFC64(seed))


def draw_below(rng: np.random.Generator, n: int, shape: int | tuple[int, ...]) -> np.ndarray:
    """Draw whole numbers from 0 to n − 1. `Generator.integers` costs more to call than this."""
    return (rng.random(shape) * n).astype(np.intp)


def draw_shares(rng: np.random.Generator, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Draw uniformly from [0, 1). In single precision a draw has 16 bits, a quarter of a step."""
    if dtype != np.float32:
        return rng.random(shape)
    count = math.prod(shape)
    shares = rng.bit_generator.random_raw(-(-count // 4)).view(np.uint16)[:count].astype(dtype)
    shares *= 2.0**-16
    return shares.reshape(shape)


@contextmanager
def borrowed_globals(rng: Any = None, *, hold: bool = False) -> Iterator[None]:
    """Keep other runs from the global generators, and put their states back afterwards.

    Saving them costs as much as a small generation, so a run may `hold` them for several. The
    blocks directly within that one then save nothing. With `rng`, they are seeded from it.
    """
    held, nested = _thread.held, _thread.nested
    with nullcontext() if nested else _LOCK:
        restore = None if held else _saved_globals()
        _thread.held, _thread.nested = hold, True
        try:
            if rng is not None:
                seed_globals(rng.bit_generator.random_raw() >> 1)
            yield
        finally:
            _thread.held, _thread.nested = held, nested
            if restore:
                restore()


@contextmanager
def lent_globals() -> Iterator[None]:
    """Work for a run that holds the lock, so that a run nested in a worker won't wait for it."""
    before, _thread.nested = _thread.nested, True
    try:
        yield
    finally:
        _thread.nested = before


def seed_globals(seed: int) -> None:
    """Seed `random` and `numpy.random`. Call it inside `borrowed_globals`."""
    random.seed(seed)
    np.random.seed(random.getrandbits(32))


class Seeding:
    """Gives each call the global generators with a seed of its own, unless calls never draw.

    Seeding takes longer than a cheap function does. So once a trial has shown no draws, the
    generators are only watched, and the first call that does draw is made again with its seed.
    """

    def __init__(self) -> None:
        self._quiet: float = 0  # quick calls that drew nothing, less the slow ones
        self._expected: list[float] = []  # the next draws, last first, if nothing else draws

    def calls(
        self, call: Callable[[Any], Any], arguments: list[Any], first: int, renew: Callable
    ) -> Iterator[Any]:
        """Yield the reply of each call, whose seeds count from `first`.

        A reply's second item is its seconds. ``renew(row)`` makes an argument again.
        """
        expected, draw, draw_numpy = self._expected, random.random, np.random.random
        if expected and expected.pop() != draw() + draw_numpy():  # other code drew meanwhile
            expected.clear()
        for row, argument in enumerate(arguments):
            if self._quiet < _TRIAL:
                seed_globals(first + row)
            elif not expected:
                expected += reversed(_first_draws())
                seed_globals(0)
            reply = call(argument)
            if not expected:
                self._judge(first + row, reply[1])
            elif expected.pop() != draw() + draw_numpy():
                self._quiet, expected[:], arguments[row] = -math.inf, [], renew(row)
                seed_globals(first + row)
                reply = call(arguments[row])
            yield reply

    def _judge(self, seed: int, seconds: float) -> None:
        if self._quiet >= -_TRIAL // 4:
            drawn = random.random() + np.random.random()
            seed_globals(seed)
            drew = drawn != random.random() + np.random.random()
            self._quiet += -math.inf if drew else 1 if seconds < _QUICK else -1


@cache
def _first_draws() -> list[float]:
    seed_globals(0)
    return [random.random() + np.random.random() for _ in range(500)]


@contextmanager
def globals_seeded_if_free(seed: int) -> Iterator[None]:
    """Seed the global generators for a long block, unless a run in another thread has them.

    The lock is not held meanwhile, as the block may wait for threads that need it.
    """
    restore = _saved_globals()
    seeded = _if_free(lambda: seed_globals(seed))
    try:
        yield
    finally:
        if seeded:
            _if_free(restore)


def _saved_globals() -> Callable[[], None]:
    """Return a function that puts the global generators back as they are now."""
    python_state = random.getstate()
    numpy_state: Any = np.random.get_state(legacy=False)
    if numpy_state["bit_generator"] == "MT19937":  # NumPy reads a list much faster than an array
        numpy_state["state"]["key"] = numpy_state["state"]["key"].tolist()

    def restore() -> None:
        random.setstate(python_state)
        np.random.set_state(numpy_state)

    return restore


def _if_free(change: Callable[[], None]) -> bool:
    if free := _LOCK.acquire(blocking=False):
        try:
            change()
        finally:
            _LOCK.release()
    return free
