"""Time rivals in turns, so that a change in the machine's speed falls on all of them alike."""

import statistics
import time
from collections.abc import Callable, Sequence

ROUNDS = 7
_NAP = 0.004


def median_times(rivals: Sequence[Callable[[], object]], seconds: float) -> list[float]:
    """The median milliseconds of each, over about `seconds` of calls to each."""
    samples: list[list[float]] = [[] for _ in rivals]
    turns = list(zip(rivals, samples, strict=True))
    for _ in range(ROUNDS):
        for run, times in turns:
            _wait_for_idle_threads()
            _repeat(run, seconds / ROUNDS / 5)  # Refills the caches and wakes the rival's threads.
            times += _repeat(run, seconds / ROUNDS)
        turns.reverse()
    return [1e3 * statistics.median(times) for times in samples]


def _repeat(run: Callable[[], object], seconds: float) -> list[float]:
    times: list[float] = []
    clock = time.perf_counter
    end = clock() + seconds
    while not times or clock() < end:
        start = clock()
        run()
        times.append(clock() - start)
    return times


def _wait_for_idle_threads() -> None:
    """A thread pool spins for a while after its work, on cores that the next rival needs."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(_NAP)
        if time.process_time() - before < _NAP / 4:
            return
