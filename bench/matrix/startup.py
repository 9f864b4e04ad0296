"""The time from starting Python to a first result."""

import numpy as np

from bench import peers
from bench.matrix.fresh_python import output_of
from bench.matrix.workload import checked_error
from bench.options import Options
from bench.table import Column, Table
from bench.timing import median_seconds

SIDE = 256
TARGET_ON_CUPY = 2
DATA = f"import numpy as np; a = np.full(({SIDE}, {SIDE}), 1 / {SIDE}, np.float32)"
EXPECTED = np.array(SIDE**2 * np.tanh(1 / SIDE))
SCRIPTS = {
    "cudamat": "import cudamat as cm; x = cm.CUDAMatrix(a); print(cm.tanh(x.dot(x)).manhattan_norm())",
    "anymat": "import anymat as am; x = am.asarray(a); print(float(am.tanh(x @ x).sum()))",
    "numpy": "print(np.tanh(a @ a).sum())",
    "cupy": "import cupy; x = cupy.asarray(a); print(float(cupy.tanh(x @ x).sum()))",
    "torch": "import torch; x = torch.from_numpy(a).to('{device}'); print(float((x @ x).tanh().sum()))",
    "floor": "import ctypes as c; d = c.CDLL('libcuda.so.1'); d.cuInit(0)\n"
    "assert d.cuDevicePrimaryCtxRetain(c.byref(c.c_void_p()), 0) == 0; print(np.tanh(a @ a).sum())",
}

CAPTION = f"""Matrices: seconds for a whole process that prints sum(tanh(x @ x)) of a {SIDE} x {SIDE} matrix.
Kernel caches are warm. speedup: the slower of the two interfaces, on CuPy.
floor: NumPy, and a bare CUDA context."""
COLUMNS = [Column("device"), *(Column(name, ".2f") for name in [*SCRIPTS, "speedup"]), Column("target", "d")]


def measure_startup(options: Options) -> Table:
    table = Table(CAPTION, COLUMNS)
    for device in options.devices:
        names = ["cudamat", "anymat"] + (["floor"] if device == "cuda" else [])
        peer = "numpy" if device == "cpu" else "cupy"
        names += [peer] if peers.available(peer, options, table) else []
        names += ["torch"] if peers.torch_runs_on(device, options, table) else []
        with table.attempt(device, Exception):
            times = {name: process_seconds(name, device) for name in names}
            if "cupy" in times:
                speedup = times["cupy"] / max(times["cudamat"], times["anymat"])
                times |= {"speedup": speedup, "target": TARGET_ON_CUPY}
            table.add(device=device, **times)
    return table


def process_seconds(name: str, device: str) -> float:
    def run() -> None:
        output = output_of(f"{DATA}\n{SCRIPTS[name].format(device=device)}", ANYMAT_DEVICE=device)
        checked_error(np.array(float(output)), EXPECTED)

    return median_seconds(run, repeats=3)
