"""Times work that is called from Python."""

import statistics
import time
from collections.abc import Callable

Step = Callable[[], object]


def median_seconds(step: Step, repeats: int = 5) -> float:
    """Calls `step`, which must wait for its work, once to warm up and then `repeats` times."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def let_threads_rest() -> None:
    """OpenBLAS's threads spin for a tenth of a second after a call, on the cores of whoever is timed next."""
    time.sleep(0.2)


def seconds_per_call(step: Step, wait: Step, batch_seconds: float, repeats: int = 5) -> float:
    """For a `step` that may return before its work is done. It is called in batches that end with `wait`."""

    def batch(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            step()
        wait()
        return (time.perf_counter() - start) / calls

    batch(1)
    calls = 1
    times: list[float] = []
    while len(times) < repeats:
        times.append(batch(calls))
        # Earlier batches of this size were long only because they compiled something.
        if times[-1] * calls < batch_seconds / 2:
            calls, times = max(2 * calls, int(batch_seconds / times[-1])), []
    return statistics.median(times)
