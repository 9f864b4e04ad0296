"""Finds peers, and times those that may run for too long."""

import importlib.util
import multiprocessing
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import TypeVar

from bench.options import Options
from bench.table import Table

Result = TypeVar("Result")


def available(package: str, options: Options, table: Table) -> bool:
    installed = importlib.util.find_spec(package) is not None
    if options.peers and not installed:
        table.skip(package, "not installed")
    return options.peers and installed


def torch_runs_on(device: str, options: Options, table: Table) -> bool:
    if not available("torch", options, table):
        return False
    import torch

    if device == "cuda" and not torch.cuda.is_available():
        table.skip("torch on cuda", "this build cannot use the GPU")
        return False
    return True


def no_wait() -> None:
    """For a peer whose calls return when their work is done."""


def timed_within(limit: float, prepare: Callable[[], Callable[[], Result]]) -> tuple[float, Result] | None:
    """The seconds and result of the work that `prepare` returns, or None if it passed the limit.

    Both run in a process of their own. Imports and other preparation are not timed.
    """
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_work, args=(prepare, sender))
    process.start()
    sender.close()
    try:
        receiver.recv()
        return receiver.recv() if receiver.poll(limit) else None
    finally:
        process.kill()
        process.join()


def _work(prepare: Callable[[], Callable[[], object]], sender: Connection) -> None:
    work = prepare()
    sender.send("started")
    start = time.perf_counter()
    result = work()
    sender.send((time.perf_counter() - start, result))
