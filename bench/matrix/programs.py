"""Whole programs, through cudamat and through anymat, beside NumPy, CuPy and PyTorch."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import anymat as am
import cudamat
from bench import floor, peers
from bench.matrix import anymat_programs, cudamat_peers, cudamat_programs
from bench.matrix.workload import LEVEL, Array, Program, checked_error, normal
from bench.options import Options
from bench.table import Cell, Column, Table
from bench.timing import Step, let_threads_rest, seconds_per_call

BATCH_SECONDS = 0.03
GROUPS = {
    "target": ["rbm-784x1024x128", "hmc-11x10x256", "chain-8192x8192"],
    "odd": ["rbm-501x777x93", "hmc-13x7x301", "chain-5003x3001"],
    "tenth": ["rbm-250x320x128", "hmc-11x10x26", "chain-8192x819"],
    "tenfold": ["rbm-2500x3200x128", "hmc-11x10x2560"],
}
# By device and program: the least speedup on each peer.
TARGETS: dict[str, dict[str, dict[str, float]]] = {
    "cuda": {"rbm": {"eager": 3, "graph": 1}, "hmc": {"graph": 2}, "chain": {"compiled": LEVEL}},
    "cpu": {"rbm": {"numpy": 1}, "hmc": {"numpy": 2.5}, "chain": {"numpy": 2.5}},
}

CAPTION = """Matrices: microseconds a step. rbm is visible x hidden x batch, hmc size x means x batch.
cudamat and anymat are the two interfaces; eager, graph and compiled are PyTorch. floor: flops or bytes.
error: the largest relative error of any first result on NumPy's. speedups: cudamat's/anymat's (target)."""
COLUMNS = [
    Column("case", width=18),
    Column("device", width=6),
    *(
        Column(name, ".1f", 9)
        for name in ("cudamat", "anymat", "numpy", "cupy", "eager", "graph", "compiled", "floor")
    ),
    Column("error", ".0e", 5),
    Column("speedups"),
]


@dataclass(frozen=True)
class Case:
    name: str

    @property
    def program(self) -> str:
        return self.name.split("-")[0]

    @property
    def sizes(self) -> list[int]:
        return [int(size) for size in self.name.split("-")[1].split("x")]

    def on(self, library: Any) -> Program:
        program: Program = getattr(cudamat_programs, self.program)(library, *self.sizes)
        return program

    def flops_and_bytes(self) -> tuple[int, int]:
        """Those of the products, and of what must cross memory at least once."""
        match self.program, self.sizes:
            case "rbm", [visible, hidden, batch]:
                return 10 * visible * hidden * batch, 16 * visible * hidden
            case "hmc", [size, means, batch]:
                return 20 * batch * size * (8 * size + 4 * means), 8 * size * batch
            case _:
                return 0, 12 * self.sizes[0] * self.sizes[1]


def measure_programs(options: Options) -> Table:
    table = Table(CAPTION, COLUMNS)
    for group, names in GROUPS.items():
        for case in (Case(name) for name in names if options.selects(name, group, name.split("-")[0])):
            reference = case.on(cudamat_peers.on_numpy()).first_result()
            for device in options.devices:
                table.add(**program_row(case, device, reference, options, table))
    return table


def program_row(case: Case, device: str, reference: Array, options: Options, table: Table) -> dict[str, Cell]:
    times, errors = {}, []
    for name, make, wait in contenders(case, device, options, table):
        with table.attempt(f"{case.name}, {name} on {device}", Exception):
            program = make()
            errors.append(checked_error(program.first_result(), reference))
            let_threads_rest()
            times[name] = 1e6 * seconds_per_call(program.step, wait, BATCH_SECONDS)
            if name == "eager" and device == "cuda":
                from bench.torch_steps import graphed

                times["graph"] = 1e6 * seconds_per_call(graphed(program.step), wait, BATCH_SECONDS)
    if options.peers and (device == "cpu" or "eager" in times):
        rates = floor.cpu_rates() if device == "cpu" else floor.gpu_rates(tensor_cores=False)
        times["floor"] = 1e6 * rates.floor_seconds(*case.flops_and_bytes())
    checks: dict[str, Cell] = {"error": max(errors, default=None), "speedups": speedups(case, device, times)}
    return {"case": case.name, "device": device, **times, **checks}


def speedups(case: Case, device: str, times: dict[str, float]) -> str:
    return ", ".join(
        f"{peer} {times[peer] / times['cudamat']:.2f}/{times[peer] / times['anymat']:.2f}"
        + (f" ({target})" if case.name in GROUPS["target"] else "")
        for peer, target in TARGETS[device][case.program].items()
        if {peer, "cudamat", "anymat"} <= times.keys()
    )


def contenders(
    case: Case, device: str, options: Options, table: Table
) -> Iterator[tuple[str, Callable[[], Program], Step]]:
    """Each as its name, what makes its program, and what waits for its work."""
    cudamat.cuda_set_device(device)
    yield "cudamat", lambda: case.on(cudamat), am.synchronize
    yield "anymat", lambda: getattr(anymat_programs, case.program)(device, *case.sizes), am.synchronize
    if device == "cpu" and options.peers:
        yield "numpy", lambda: case.on(cudamat_peers.on_numpy()), peers.no_wait
    if device == "cuda" and peers.available("cupy", options, table):
        import cupy

        yield "cupy", lambda: case.on(cudamat_peers.on_cupy()), cupy.cuda.runtime.deviceSynchronize
    if peers.torch_runs_on(device, options, table):
        import torch

        wait = torch.cuda.synchronize if device == "cuda" else peers.no_wait
        yield "eager", lambda: case.on(cudamat_peers.on_torch(device)), wait
        if case.program == "chain" and device == "cuda":
            yield "compiled", lambda: compiled_chain(*case.sizes), wait


def compiled_chain(rows: int, columns: int) -> Program:
    """Transposed, so that it sums along memory as cudamat does."""
    import torch

    def chain(x: Any, y: Any, bias: Any, t: Any) -> Any:
        return t.copy_(((x * 1.5 + bias).sigmoid() * y + 0.25).square()).sum(1)

    arrays = normal(rows, columns), normal(rows, columns, 0.5), normal(rows, 1)
    x, y, bias = (torch.from_numpy(array.T.copy()).cuda() for array in arrays)
    t, compiled = torch.empty_like(x), torch.compile(chain, dynamic=False)
    return Program(lambda: compiled(x, y, bias, t), lambda: compiled(x, y, bias, t).cpu().numpy())
