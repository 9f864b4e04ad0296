"""Measures in other processes, so that a kernel that faults or hangs costs only its own figures."""

import gc
import multiprocessing
import multiprocessing.forkserver
import resource
import traceback
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

Figures = dict[str, float]
Measure = Callable[[], Iterator[Figures]]


class StoppedError(Exception):
    pass


def start_importing(modules: list[str]) -> None:
    """Once for all workers, while this process goes on. None may start CUDA, which no fork could then use."""
    multiprocessing.set_forkserver_preload(modules)
    multiprocessing.forkserver.ensure_running()


class Worker:
    """A process that is started when it is needed, and so again after a failure."""

    def __init__(self) -> None:
        self._running: tuple[BaseProcess, Connection] | None = None

    def figures_of(self, measure: Measure, limit: float) -> Iterator[Figures]:
        """What `measure` yields, each within `limit` seconds of the last."""
        process, pipe = self._running = self._running or _start()
        try:
            pipe.send(measure)
            while pipe.poll(limit):
                if (message := pipe.recv()) is None:
                    return
                if isinstance(message, str):
                    break
                yield message
            else:
                message = f"no figure within {limit:g} s"
        except (EOFError, ConnectionError):
            process.join()
            message = f"its process ended with status {process.exitcode}"
        self.stop()
        raise StoppedError(message)

    def stop(self) -> None:
        if self._running:
            self._running[0].kill()
            self._running[0].join()
        self._running = None


def _start() -> tuple[BaseProcess, Connection]:
    context = multiprocessing.get_context("forkserver")
    near, far = context.Pipe()
    process = context.Process(target=_serve, args=(far,), daemon=True)
    process.start()
    far.close()
    return process, near


def _serve(pipe: Connection) -> None:
    try:
        while True:
            for figures in pipe.recv()():
                pipe.send(figures)
            pipe.send(None)
    except Exception as error:
        traceback.print_exc()
        pipe.send(f"{type(error).__name__}: {error}")


def empty_pools(device: str) -> None:
    """A GPU needs PyTorch."""
    gc.collect()
    if device != "cpu":
        import torch

        import anymat as am

        am.release_idle_memory(device)
        torch.cuda.empty_cache()


def megabytes_taken(device: str) -> float:
    """Its rise is the peak of the work since empty_pools(), as pools keep their blocks.

    On the CPU the process must be new. On a GPU all others must be idle.
    """
    if device == "cpu":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    import torch

    free, total = torch.cuda.mem_get_info()
    return float(total - free) / 1e6
