"""Starting, stopping, choosing a device, and failing."""

import os
import subprocess
import sys

import numpy as np
import pytest

import cudamat
from tests.support.cudamat_checks import assert_equal, raises_code


def run(script, **environment):
    command = [sys.executable, "-c", f"import cudamat as cm\n{script}"]
    result = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=120
    )
    assert result.returncode == 0, result.stderr
    return result


def test_the_names_that_programs_probe_for():
    from cudamat import cudamat as module

    assert (module.CUDAMatrix, module.dot, module.ct) == (cudamat.CUDAMatrix, cudamat.dot, cudamat.ct)
    assert not hasattr(cudamat, "_cudamat") and not hasattr(module, "_cudamat")


def test_setup_calls_repeat_in_any_order(cm, device):
    matrix = cm.CUDAMatrix([[1, 2]])
    calls = [cm.shutdown, cm.init, cm.cublas_shutdown, cm.CUDAMatrix.init_random, cm.cuda_sync_threads]
    calls += [cm.cublas_init, lambda: cm.cuda_set_device(dev_id=device)]
    assert [call() for call in 2 * calls] == 14 * [None]
    assert_equal(cm.CUDAMatrix.ones, np.ones((262144, 1)))
    assert_equal(matrix.sum(1), [[3]])


def test_the_ones_grow_on_demand(cm):
    cm.init(max_ones=3)
    for wanted, length in [(2, 3), (5, 5)]:
        cm.check_ones_matrix(min_size=wanted)
        assert_equal(cm.CUDAMatrix.ones, np.ones((length, 1)))


def test_a_program_needs_no_setup_and_exits_silently(cm, device):
    script = "kept = cm.empty((9, 9)).fill_with_rand(); print(kept.sum(0).manhattan_norm())"
    result = run(f"{script}; cm.shutdown(); kept.T.add(1)", ANYMAT_DEVICE=device)
    cm.CUDAMatrix.init_random(0)
    assert float(result.stdout) == cm.empty((9, 9)).fill_with_rand().sum(0).manhattan_norm()
    assert result.stderr == ""


@pytest.mark.parametrize(("setting", "warns"), [("auto", True), ("cpu", False)])
def test_without_a_gpu_a_numbered_device_is_the_cpu(setting, warns):
    script = "cm.cuda_set_device(0); print(cm.empty((2, 2)).assign(1).manhattan_norm())"
    result = run(script, ANYMAT_DEVICE=setting, CUDA_VISIBLE_DEVICES="")
    assert result.stdout == "4.0\n"
    assert ("cudamat is using the CPU: " in result.stderr) == warns == bool(result.stderr)


def test_a_device_that_is_missing_is_a_cuda_error(cm):
    for missing in (-1, "cuda:99"):
        with raises_code(-3, "CUDA error: cuda_set_device: ."):
            cm.cuda_set_device(missing)
        assert str(cm.generate_exception(-3)) == f"CUDA error: {cm.get_last_cuda_error()}"
    assert_equal(cm.empty((1, 1)).assign(1), [[1]])


def test_running_out_of_memory_is_recoverable(cm):
    with raises_code(-6, r"\d.* free"):
        cm.empty((2**25, 2**25))
    assert cm.empty((100, 100)).assign(1).manhattan_norm() == 10000


def test_sizes_are_not_32_bit(cm):
    wide = cm.empty((0, 2**33))
    assert wide.mat.size[1] == 2**33 and wide.slice(2**32, 2**33).shape == (0, 2**32)


def test_each_code_has_an_exception_of_its_own():
    exceptions = [cudamat.generate_exception(code, filepath="a.txt") for code in range(-11, 0)]
    assert {type(exception) for exception in exceptions} == {cudamat.CUDAMatException}
    assert [exception.code for exception in exceptions] == list(range(-11, 0))
    assert len(set(map(str, exceptions))) == 11
    assert str(exceptions[1]) == "Cannot open file 'a.txt'"
    assert "-6" in str(cudamat.generate_exception(err_code=-6))
    assert cudamat.get_last_clib_error() == os.strerror(cudamat.ct.get_errno())
