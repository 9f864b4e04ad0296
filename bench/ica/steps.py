"""The time of one step of extended Infomax, beside PyTorch."""

import math

from bench import floor, peers
from bench.ica import cases
from bench.ica.quality import sphering
from bench.options import Options
from bench.table import Cell, Column, Table

STEPS = 60
# The rate times the block. Both solvers hold it fixed, so that their results can be compared.
EFFECTIVE_RATE = 0.01
TARGETS_ON_GRAPH = {"32x30000": 5, "64x300000": 4, "128x1000000": 2}

CAPTION = f"""ICA: ms a step of extended Infomax at block sqrt(N/3), and quality after {STEPS} steps.
speedup: on the graph, or on a CPU on eager PyTorch. floor: flops over peak, or bytes over bandwidth.
Quality is mutual information reduction (bits; more is better) or Amari distance (less is better)."""
COLUMNS = [
    Column("case", width=15),
    Column("device"),
    Column("block", "d", 5),
    *(Column(name, ".3f") for name in ("anymat", "eager", "graph", "floor")),
    Column("speedup", ".2f"),
    Column("target", "d", 6),
    Column("quality", ".4f", 9),
    Column("peer_quality", ".4f"),
    Column("measure"),
]


def measure_steps(options: Options) -> Table:
    table = Table(CAPTION, COLUMNS)
    for case in cases.selected(["target", "real", "untuned", "scaled"], options, table):
        for device in options.devices:
            with table.attempt(f"{case.name} on {device}"):
                table.add(**step_row(case, device, peers.torch_runs_on(device, options, table)))
    return table


def step_row(case: cases.Case, device: str, with_torch: bool) -> dict[str, Cell]:
    samples, components = case.problem
    length = samples.shape[1]
    block = int(math.sqrt(length / 3))
    rate = EFFECTIVE_RATE / block
    flags = ["--block", block, "--rate", rate, "--anneal", 1, "--tolerance", 0, "--max-steps", STEPS]
    outcome, unmixing = case.fit(device, flags)
    seconds = outcome.result["step_seconds"]
    row: dict[str, Cell] = {
        "case": case.name,
        "device": device,
        "block": block,
        "anymat": 1e3 * seconds,
        "target": TARGETS_ON_GRAPH.get(case.name) if device == "cuda" else None,
        "quality": case.quality(unmixing),
        "measure": case.measure,
    }
    if device == "cpu" or with_torch:
        rates = floor.cpu_rates() if device == "cpu" else floor.gpu_rates()
        flops = length // block * (4 * block * components**2 + 2 * components**3)
        row["floor"] = 1e3 * rates.floor_seconds(flops, bytes_moved=4 * length * components)
    if with_torch:
        from bench.ica.torch_infomax import time_steps

        sphere = sphering(samples, components)
        sphered = sphere @ (samples - samples.mean(axis=1, keepdims=True))
        eager, graph, weights = time_steps(sphered, block, rate, STEPS, device)
        row |= {
            "eager": 1e3 * eager,
            "graph": graph and 1e3 * graph,
            "speedup": (graph or eager) / seconds,
            "peer_quality": case.quality(weights @ sphere),
        }
    return row
