"""What recurrent layers ask of the driver. The fake one counts it; a GPU shows that cutting is harmless."""

import os
import subprocess
import sys
from collections import Counter

import pytest

from tests.runtime.fake_machine import FakeMachine

PROGRAM = """
import sys, zlib
import numpy as np
import anymat as am
from anymat._core import _RecurrentStack, _SequenceLayout

device, precision, *lengths = sys.argv[1:]
stack, rng = _RecurrentStack("lstm", 8, 16, full_precision=precision == "full"), am.random.default_rng(0)
weights = [rng.random(shape, "float32", device=device) - 0.5 for _, shape in stack.weight_shapes()]
for length in map(int, lengths):
    x = rng.random((length, 8), "float32", device=device)
    print("case", file=sys.stderr, flush=True)
    output, _, _, kept = stack.forward(weights, x, _SequenceLayout.ragged([0, length]), keep=True)
    gradient = stack.backward(kept, output)[0]
print(zlib.crc32(output.numpy()), zlib.crc32(gradient.numpy()))
"""


@pytest.fixture
def calls_of(build_dir, tmp_path):
    """For each length, how often each function of the driver and its libraries was called."""
    machine = FakeMachine(build_dir, tmp_path).install(13)

    def run(precision, *lengths, **env):
        result = machine.run(
            sys.executable, "-c", PROGRAM, "cuda", precision, *map(str, lengths), FAKE_TRACE=1, **env
        )
        assert result.returncode == 0, result.stderr[-2000:]
        return [
            Counter(line.split()[0] for line in case.splitlines())
            for case in result.stderr.split("case\n")[1:]
        ]

    return run


def test_new_lengths_need_no_compiler_and_no_launch_for_each_step(calls_of):
    # The engine's own kernels for small and for large matrices are compiled in the first three.
    first, _, _, *later = calls_of("tensor cores", 50, 2000, 2000, 1, 77, 300, 5000)
    assert first["nvrtcCompileProgram"] > 0
    assert [calls["nvrtcCompileProgram"] for calls in later] == [0] * 4
    assert max(calls["cuLaunchKernelEx"] for calls in later) < 20
    assert [calls["cublasGemmEx"] for calls in later] == [3] * 4


@pytest.mark.parametrize(("precision", "env"), [("full", {}), ("tensor cores", {"ANYMAT_GPU_AS": "sm_75"})])
def test_full_precision_and_old_cards_go_step_by_step(calls_of, precision, env):
    (calls,) = calls_of(precision, 50, **env)
    assert calls["cuLaunchKernelEx"] > 2 * 50
    assert calls["cublasGemmEx"] == 0


def test_a_watchdog_cuts_a_long_sweep(calls_of):
    (whole,), (cut,) = (
        calls_of("tensor cores", 9000, ANYMAT_GPU_AS="sm_80"),
        calls_of("tensor cores", 9000, ANYMAT_GPU_AS="sm_80,watchdog"),
    )
    assert cut["cuLaunchKernelEx"] == whole["cuLaunchKernelEx"] + 2


def test_cutting_changes_no_bit(device):
    if device == "cpu":
        pytest.skip("the CPU has no watchdog")
    command = [sys.executable, "-c", PROGRAM, device, "tensor cores", "9000"]
    whole, cut = (
        subprocess.run(command, env=os.environ | env, capture_output=True, text=True, check=True).stdout
        for env in ({"ANYMAT_GPU_AS": "sm_80"}, {"ANYMAT_GPU_AS": "sm_80,watchdog"})
    )
    assert whole == cut
