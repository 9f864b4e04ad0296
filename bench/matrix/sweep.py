"""Each operation alone, at several sizes and in both layouts, beside NumPy or, on a GPU, PyTorch."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import anymat as am
from bench import peers
from bench.matrix.anymat_programs import upload
from bench.matrix.operations import OPERATIONS, Operation
from bench.matrix.workload import LEVEL, TOLERANCE, Array, checked_error, normal
from bench.options import Options
from bench.table import Cell, Column, Table
from bench.timing import Step, let_threads_rest, seconds_per_call

SIZES = {
    "cpu": {"tiny": (11, 256), "cached": (200, 300), "narrow": (9000, 7), "large": (3000, 2000)},
    "cuda": {"tiny": (11, 256), "cached": (1000, 1200), "large": (6000, 4000)},
}
LAYOUTS = ["C", "F"]
DTYPES = ["float32", "float64", "int32"]
BATCH_SECONDS = 0.002
# Results are compared on a grid of about this many rows and columns.
CHECKED_SIDE = 200
# The mean and deviation of so many are within about 0.004 of the true ones.
CHECKED_DRAWS = 100_000
WORST_SHOWN = 40

CAPTION = """Matrices: microseconds a call, each issued alone so that none is skipped. The peer is NumPy and
SciPy on the CPU, PyTorch on the GPU; ratio is its time over anymat's. Results are checked on the peer's.
Layout C is row-major, F column-major.""" + "".join(f"\n{device}: {sizes}" for device, sizes in SIZES.items())
COLUMNS = [
    Column("operation", width=16),
    Column("device", width=6),
    Column("dtype"),
    Column("size", width=6),
    Column("layout"),
    *(Column(name, ".2f", 10) for name in ("anymat", "peer", "ratio")),
]


@dataclass(frozen=True)
class Library:
    # The field of Operation that has its expression.
    name: str
    modules: dict[str, Any]
    # Of a row-major array, into memory that the library owns.
    upload: Callable[[Array], Any]
    download: Callable[[Any], Array]
    wait: Step
    # Ends each timed call, while its result is still held.
    issue: Step = peers.no_wait

    def namespace(self, arrays: dict[str, Array], layout: str) -> dict[str, Any]:
        names = {"put": put, "issue": self.issue, "every": slice(None), **self.modules}
        for name, array in arrays.items():
            by_column = array.ndim == 2 and (layout == "F") != (name == "other_layout")
            names[name] = self.upload(array.T).T if by_column else self.upload(array)
        return names

    def measure(self, operation: Operation, names: dict[str, Any]) -> tuple[float, Array]:
        """Microseconds a call, and a sample of the result."""
        step = eval(f"lambda: ({getattr(operation, self.name) or operation.anymat}, issue())[0]", names)
        seconds = seconds_per_call(step, self.wait, BATCH_SECONDS, repeats=3)
        sample = self.sample_of(step())
        if operation.is_random:
            draws = np.array([self.sample_of(step()) for _ in range(1 + CHECKED_DRAWS // sample.size)])
            sample = np.array([draws.mean(), draws.std()])
        return 1e6 * seconds, sample

    def sample_of(self, result: Any) -> Array:
        grid = tuple(slice(None, None, 1 + side // CHECKED_SIDE) for side in result.shape)
        return self.download(result[grid] if grid else result)


def put(target: Any, key: Any, values: Any) -> Any:
    target[key] = values
    return target


def anymat_on(device: str) -> Library:
    modules = {"xp": am, "random": am.random.default_rng(0)}
    # Through a copy, since NumPy's view of a matrix would share its memory for good.
    return Library(
        "anymat", modules, lambda a: upload(a, device), lambda m: m.copy().numpy(), am.synchronize, am.flush
    )


def peer_on(device: str, options: Options, table: Table) -> Library | None:
    if device == "cpu" and peers.available("scipy", options, table):
        from scipy import ndimage, special

        modules = {"xp": np, "special": special, "ndimage": ndimage, "random": np.random.default_rng(0)}
        return Library("numpy", modules, lambda array: array.copy(), np.array, peers.no_wait)
    if device == "cuda" and peers.torch_runs_on(device, options, table):
        return torch_on(device)
    return None


def torch_on(device: str) -> Library:
    import torch

    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    return Library(
        "torch",
        {"xp": torch, "functional": torch.nn.functional},
        lambda array: torch.from_numpy(array.copy()).to(device),
        lambda tensor: tensor.cpu().numpy(),
        torch.cuda.synchronize,
    )


def operands(rows: int, columns: int, dtype: str) -> dict[str, Array]:
    scale = 100 if dtype == "int32" else 1
    shapes = {
        **dict.fromkeys(["x", "y", "other_layout", "out"], (rows, columns)),
        "row": (1, columns),
        "column": (rows, 1),
        "weights": (columns, min(rows, columns)),
        "kernel": (5, 5),
    }
    arrays = {
        name: normal(*shape, scale * (1 + index / 100)).astype(dtype)
        for index, (name, shape) in enumerate(shapes.items())
    }
    none_set, random = np.zeros((rows, columns), bool), np.random.default_rng(0)
    return arrays | {
        "p": np.abs(arrays["other_layout"]) + 1,
        "mask": arrays["other_layout"] > 0,
        "flags": none_set,
        "none_set": none_set,
        "all_set": ~none_set,
        "row_order": random.permutation(rows),
        "column_order": random.permutation(columns),
    }


def measure_sweep(options: Options) -> Table:
    table = Table(CAPTION, COLUMNS)
    for device in options.devices:
        libraries = [anymat_on(device), *filter(None, [peer_on(device, options, table)])]
        for dtype, size in itertools.product(DTYPES, SIZES[device]):
            chosen = [op for op in OPERATIONS if op.suits(dtype) and options.selects(op.name, dtype, size)]
            if chosen:
                sweep(chosen, libraries, table, device, dtype, size)
    print_worst(table)
    return table


def sweep(chosen: list[Operation], libraries: list[Library], table: Table, *where: str) -> None:
    device, dtype, size = where
    arrays = operands(*SIZES[device][size], dtype)
    for layout in LAYOUTS:
        namespaces = [(library, library.namespace(arrays, layout)) for library in libraries]
        measured: dict[str, list[tuple[float, Array]]] = {operation.name: [] for operation in chosen}
        for library, names in namespaces:
            let_threads_rest()
            for operation in chosen:
                with table.attempt(" ".join([operation.name, library.name, *where, layout]), Exception):
                    measured[operation.name].append(library.measure(operation, names))
        for operation in (
            operation for operation in chosen if len(measured[operation.name]) == len(libraries)
        ):
            with table.attempt(" ".join([operation.name, *where, layout]), Exception):
                (time, result), *peer = measured[operation.name]
                row: dict[str, Cell] = {"device": device, "dtype": dtype, "size": size, "layout": layout}
                for peer_time, reference in peer:
                    checked_error(result, reference, 0.03 if operation.is_random else TOLERANCE)
                    row |= {"peer": peer_time, "ratio": peer_time / time}
                table.add(operation=operation.name, anymat=time, **row)


def print_worst(table: Table) -> None:
    rows = sorted((row for row in table.rows if "ratio" in row), key=lambda row: float(row["ratio"] or 0))
    if rows:
        behind = sum(float(row["ratio"] or 0) < LEVEL for row in rows)
        worst = Table(f"{behind} of {len(rows)} ratios are under {LEVEL}. The lowest:", COLUMNS)
        for row in rows[:WORST_SHOWN]:
            worst.add(**row)
    for failure in table.failed:
        print(f"FAILED {failure}")
