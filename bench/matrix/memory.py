"""Memory over a million calls that bring new scalars, slices and results."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

import anymat as am
import cudamat as cm
from bench.matrix.fresh_python import output_of
from bench.options import Options
from bench.table import Column, Table

CALLS = 1_000_000
CALLS_A_STEP = 5
GPU_CAP = "64M"
SHAPE, BATCH = (11, 1000), 100

CAPTION = f"""Matrices: resident memory in MB after a tenth of {CALLS:,} tiny calls, and after all of them.
A GPU's own memory is capped at {GPU_CAP} (ANYMAT_GPU_MEMORY): a run that keeps its results fails."""
COLUMNS = [
    Column("interface"),
    Column("device"),
    *(Column(name, ".1f") for name in ("early", "late", "growth")),
]


def measure_memory(options: Options) -> Table:
    table = Table(CAPTION, COLUMNS)
    for interface in filter(options.selects, ("cudamat", "anymat")):
        for device in options.devices:
            with table.attempt(f"{interface} on {device}"):
                script = f"from {__name__} import *; print_megabytes({interface}_step())"
                output = output_of(script, ANYMAT_DEVICE=device, ANYMAT_GPU_MEMORY=GPU_CAP)
                early, late = map(float, output.split())
                table.add(interface=interface, device=device, early=early, late=late, growth=late - early)
    return table


def cudamat_step() -> Callable[[int, float], object]:
    data, total = cm.CUDAMatrix(np.ones(SHAPE)), cm.empty((SHAPE[0], 1)).assign(0)
    return lambda first, rate: total.add(data.slice(first, first + BATCH).sign().mult(rate).sum(axis=1))


def anymat_step() -> Callable[[int, float], object]:
    data, total = am.ones(SHAPE, dtype="float32"), am.zeros(SHAPE[0], dtype="float32")
    return lambda first, rate: am.add(
        total, (am.sign(data[:, first : first + BATCH]) * rate).sum(axis=1), out=total
    )


def print_megabytes(step: Callable[[int, float], object]) -> None:
    steps = CALLS // CALLS_A_STEP
    for index in range(1, steps + 1):
        step(index % (SHAPE[1] - BATCH), 1 / index)
        if index in (steps // 10, steps):
            am.synchronize()
            print(int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6)
