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
