"""Long work under a display's watchdog: the fake driver shows that it is cut, and a GPU that it is right."""

import json
import os
import sys

import pytest

# Each case is cut on a card with ten multiprocessors. Sums of whole numbers are exact in any order.
PROGRAM = """
import json, os, sys, zlib
import numpy as np
import anymat as am

os.environ["ANYMAT_FUSION"] = "always"
device, reads = sys.argv[1], sys.argv[2] == "read"
rng = am.random.default_rng(0)

def uniform(shape, dtype="float64"):
    return rng.random(shape, dtype=dtype, device=device)

def whole(shape, dtype):
    return am.floor(uniform(shape, "float32") * 16).astype(dtype)

def powers(x, count):
    for _ in range(count):
        am.power(x, 0.99, out=x)
    return x

def scattered(axis):
    x = am.zeros((3000, 10_001) if axis == 0 else (10_001, 3000), "bool", device=device)
    indices = np.arange(9000) * 7 % 2999
    values = am.take(uniform(x.shape, "float32") < 0.5, indices[::-1] // 2, axis=axis)
    x[indices if axis == 0 else (slice(None), indices)] = values
    return x

CASES = {
    "product": lambda: whole((2100, 1900), "float64") @ whole((2300, 1900), "float64").T,
    "deep product": lambda: whole((700_000, 70), "float64").T @ whole((700_000, 90), "float32"),
    "integer product": lambda: whole((1100, 1300), "int64") @ whole((1300, 900), "int64"),
    "map": lambda: powers(uniform((3001, 2001)), 3),
    "sum": lambda: powers(uniform((3001, 2001)), 3).sum(),
    "sums of rows": lambda: powers(uniform((3001, 2001)), 3).sum(axis=1),
    "places in columns": lambda: powers(uniform((3001, 2001)), 3).argmax(axis=0),
    "sum of a long chain": lambda: powers(uniform((6001, 9001)), 31).sum(),
    "correlation": lambda: am.correlate(uniform((5001, 5001)), uniform((7, 7))),
    "draws": lambda: rng.standard_normal(61_000_001, device=device),
    "draws down columns": lambda: rng.random(out=am.empty((7001, 9001), "float64", device=device).T),
    "shuffle": lambda: rng.permutation(61_000_001, device=device),
    "softmax": lambda: am.softmax(uniform((3001, 11_001)), axis=1),
    "take and put of rows": lambda: scattered(0),
    "take and put of columns": lambda: scattered(1),
}
for name, case in CASES.items():
    print("case", name, file=sys.stderr, flush=True)
    result = None
    result = case()
    am.flush()
    print(json.dumps([name, zlib.crc32(np.ascontiguousarray(result.numpy())) if reads else None]))
"""


def launches_of_each_case(machine, setting):
    env = {"ANYMAT_GPU_AS": setting, "FAKE_TRACE": 1, "FAKE_GPU_MEMORY": 2048, "FAKE_MULTIPROCESSORS": 10}
    result = machine.run(sys.executable, "-c", PROGRAM, "cuda", "skip", **env)
    assert result.returncode == 0, result.stderr[-2000:]
    cases = [case.splitlines() for case in result.stderr.split("case ")[1:]]
    return {
        name: sum(call.startswith(("cuLaunch", "cublasDgemm")) for call in calls) for name, *calls in cases
    }


def test_each_kind_of_long_work_is_cut(machine):
    machine.install(13)
    uncut, cut = launches_of_each_case(machine, "sm_75"), launches_of_each_case(machine, "sm_75,watchdog")
    assert len(cut) == 15
    assert [name for name in cut if cut[name] <= uncut[name]] == []


def test_a_batch_of_launches_is_ended_after_eight(machine):
    for setting, queries in [(None, 0), ("watchdog", 2)]:
        machine.install(13).steps(*["launch", "gemm=1"] * 8, ANYMAT_GPU_AS=setting)
        assert machine.count("cuStreamQuery") == queries


def test_cutting_changes_no_bit(machine, device):
    if device == "cpu":
        pytest.skip("only a GPU has a watchdog")
    machine.env = dict(os.environ)

    def checksums(setting):
        result = machine.run(sys.executable, "-c", PROGRAM, device, "read", ANYMAT_GPU_AS=setting)
        assert result.returncode == 0, result.stderr
        return dict(map(json.loads, result.stdout.splitlines()))

    assert checksums("sm_120,watchdog") == checksums("sm_120")
