"""Training steps and predictions of the benchmark networks."""

import functools
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from bench import command, peers
from bench.nets import contenders
from bench.nets.cases import CASES, TINY_CASES
from bench.nets.contenders import Trial
from bench.nets.processes import Figures, Measure, StoppedError, Worker, start_importing
from bench.options import Options
from bench.table import Column, Table

# A CPU takes a larger step only when it is asked for by name.
MOST_CPU_FLOPS = 1e11
# A GPU that takes longer over one figure has hung.
GPU_SECONDS = 45
# What a process may take of a GPU's memory.
WORKER_BYTES = 7 << 30
# A GPU multiplies in 16 bits.
MOST_ERROR = {"cpu": 1e-3, "cuda": 5e-2}

STEPS = """Sequence networks through Python: ms a training step, or a prediction (decode, infer).
eager, graph: PyTorch on padded input. anymat updates only the embeddings that a batch uses; PyTorch's fused
Adam updates all. speedup: on the faster. floor: the recurrent layers' products at a large product's rate.
error: relative, of the first layer's recurrent gradient or of the predictions, from PyTorch's in float32 with
the same weights. MB: the peak of the device's memory, idle blocks included; the peer's is eager."""
PATHS = """The same steps in other ways: ms. tuned, per step: anymat.nets on each path of its sweeps.
torch.nn, anymat.torch: the PyTorch network, eager, with either module; anymat's is given packed input."""
NAMES = [Column("case", width=20), Column("device", width=6)]


@dataclass
class Station:
    """A trial, and the process that has its kernels."""

    trial: Trial
    worker: Worker
    options: Options
    table: Table
    checked: Figures = field(default_factory=dict)

    def gather(self, measure: Measure, who: str) -> Figures:
        """The figures that came before any failure, which is recorded."""
        device, limit = self.trial.device, self.options.peer_seconds
        found: Figures = {}
        with self.table.attempt(f"{self.trial.case.name} on {device}, {who}", StoppedError):
            for figures in self.worker.figures_of(
                measure, limit if device == "cpu" else min(limit, GPU_SECONDS)
            ):
                found |= figures
                if not found.get("error", 0) <= MOST_ERROR[device]:
                    self.worker.stop()
                    raise StoppedError(f"its result differs from PyTorch's by {found['error']:.2g}")
        # On the CPU a library's threads and peak of memory would outlast its turn.
        if device == "cpu":
            self.worker.stop()
        return found


def trials_on(device: str, options: Options, table: Table) -> Iterator[Trial]:
    named = [case for case in TINY_CASES if {case.name, case.group} & set(options.case_patterns)]
    has_torch = peers.torch_runs_on(device, options, table)
    for case in [*named, *(case for case in CASES if options.selects(case.name, case.group))]:
        if device == "cpu" and case.flops > MOST_CPU_FLOPS and case.name not in options.case_patterns:
            table.skip("large cases on cpu", "name them with --case")
        else:
            yield Trial(case, device, has_torch)


def workers_for(device: str) -> list[Worker]:
    if device == "cpu":
        return [Worker()]
    memory = command.run(["doctor", "--device", "cpu"]).result["gpus"][0]["memory_bytes"]
    return [Worker() for _ in range(max(1, min(len(os.sched_getaffinity(0)), memory // WORKER_BYTES)))]


def stations(options: Options, table: Table, all_paths: bool = False) -> Iterator[Station]:
    """A device's trials are rehearsed side by side, and then come one at a time."""

    def rehearse(own: list[Station]) -> None:
        for one in own:
            one.checked = one.gather(
                functools.partial(contenders.rehearse, one.trial, all_paths), "the check"
            )

    start_importing(["torch"] if options.peers else [])
    for device in options.devices:
        workers = workers_for(device)
        made = [
            Station(trial, workers[place % len(workers)], options, table)
            for place, trial in enumerate(trials_on(device, options, table))
        ]
        with ThreadPoolExecutor(len(workers)) as threads:
            list(threads.map(rehearse, [made[first :: len(workers)] for first in range(len(workers))]))
            yield from made
            list(threads.map(Worker.stop, workers))


def measure_steps(options: Options) -> Table:
    times = [Column(name, ".3f", 9) for name in ("anymat", "eager", "graph", "floor")]
    others = [Column("speedup", ".2f"), Column("target", "g", 6), Column("error", ".0e", 6)]
    table = Table(STEPS, [*NAMES, *times, *others, Column("MB", ".0f", 6), Column("peer MB", ".0f", 6)])
    rates: dict[str, Figures] = {}
    for station in stations(options, table):
        trial, row = station.trial, station.checked
        case, device = trial.case, trial.device
        if trial.has_torch:
            if device not in rates:
                rates[device] = station.gather(
                    functools.partial(contenders.measure_rate, device), "the floor"
                )
            if rates[device]:
                row["floor"] = 1e3 * case.flops / rates[device]["flops"]
            row |= station.gather(functools.partial(contenders.measure_torch, trial), "PyTorch")
        row |= station.gather(functools.partial(contenders.measure_anymat, trial), "anymat")
        if "anymat" in row and (theirs := [row[name] for name in ("eager", "graph") if name in row]):
            row["speedup"] = min(theirs) / row["anymat"]
        table.add(case=case.name, device=device, target=case.target if device == "cuda" else None, **row)
    return table


def measure_paths(options: Options) -> Table:
    times = [Column(name, ".3f", 9) for name in ("tuned", "per step", "torch.nn", "anymat.torch")]
    table = Table(PATHS, [*NAMES, *times])
    for station in stations(options, table, all_paths=True):
        trial, row = station.trial, {}
        for name, per_step in [("tuned", False), ("per step", True)]:
            measure = functools.partial(contenders.measure_anymat, trial, per_step)
            row[name] = station.gather(measure, name).get("anymat")
        if trial.has_modules:
            row |= station.gather(functools.partial(contenders.measure_modules, trial), "modules")
        table.add(case=trial.case.name, device=trial.device, **row)
    return table
