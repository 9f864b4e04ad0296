"""Whichever call to the driver, NVRTC or cuBLAS fails, a job gives a clear error or a right result."""

import re
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from fault_sweep import Outcome, every_fault, some_faults, sweep

DRIVER_TABLE = (Path(__file__).parents[2] / "src/runtime/cuda/driver.h").read_text()
MIB = 1 << 20


def use_the_engine(machine, _folder, **env):
    """Twice, so that what a failure leaves behind is met again."""
    steps = [
        "matrices",
        "flush",  # Work that is still pending rightly holds its memory.
        "round_trip=100000",
        "hold_back",
        "count_clusters",
        f"allocate={3 * MIB}",
        f"allocate={3 * MIB}",
        "drop",
    ]
    result = machine.run("gpu_steps", "choose=auto", *steps * 2, FAKE_GPU_MEMORY=7, **env)
    assert result.returncode == 0, result.stderr
    chosen, *outcomes = result.stdout.splitlines()
    assert "wrong data" not in outcomes
    if chosen != "cuda:0":
        assert chosen.startswith("cpu warning: using the CPU, because ")
        assert outcomes[0] == "8192000"
    errors = [outcome for outcome in outcomes if re.match(r"\w*Error: |OutOfMemory: ", outcome)]
    # The second large block never fits, but how much is in use then depends on the fault.
    return Outcome([chosen, *(re.sub(r"wanted, .*", "wanted", error) for error in errors)], result.stderr)


def multiply_in_tiles(machine, _folder, **env):
    result = machine.run("gpu_steps", "host_product", "host_product", ANYMAT_THREADS=1, **env)
    assert result.returncode == 0, result.stderr
    errors = [outcome for outcome in result.stdout.splitlines() if outcome != "ok"]
    return Outcome(errors, result.stderr, is_right=not errors)


def run_command(machine, *arguments, out, **env):
    """The error of `anymat`, if any. It comes alone, and with no result."""
    result = machine.run("anymat", *arguments, "--out", out, "--quiet", **env)
    errors = re.findall(r"^error: .*", result.stderr, re.MULTILINE)
    assert (result.returncode, len(errors), out.exists()) in [(0, 0, True), (1, 1, False)], result.stderr
    return errors, result.stderr


def fit_ica(machine, folder, method, **env):
    """The fake runs no kernel, so a fit is right only if it has moved to the CPU."""
    command = ["ica", folder / "x.npy", "--method", method, "--max-steps", "2", "--device"]
    on_cpu, on_gpu = (folder / method / device / "unmixing.npy" for device in ["cpu", "cuda"])
    if not on_cpu.exists():
        np.save(folder / "x.npy", np.random.default_rng(0).laplace(size=(4, 3000)).astype("float32"))
        run_command(machine, *command, "cpu", out=on_cpu.parent)
    shutil.rmtree(on_gpu.parent, ignore_errors=True)
    errors, trace = run_command(machine, *command, "cuda", out=on_gpu.parent, **env)
    return Outcome(errors, trace, is_right=not errors and on_gpu.read_bytes() == on_cpu.read_bytes())


def multiply_files(machine, folder, **env):
    a, out = np.random.default_rng(0).integers(-9, 9, (70, 70)).astype("float32"), folder / "product.npy"
    np.save(folder / "a.npy", a)
    out.unlink(missing_ok=True)
    command = ["gemm", folder / "a.npy", folder / "a.npy", "--device", "cuda"]
    errors, trace = run_command(machine, *command, out=out, ANYMAT_THREADS=1, **env)
    assert errors or np.array_equal(np.load(out), a @ a), "wrong data"
    return Outcome(errors, trace, is_right=not errors)


JOBS = {
    "tiles": multiply_in_tiles,
    "gemm": multiply_files,
    "engine": use_the_engine,
    "infomax": partial(fit_ica, method="infomax"),
    "picard": partial(fit_ica, method="picard"),
}


@pytest.fixture
def gpu(machine):
    return machine.install(13)


@pytest.mark.parametrize("faults", [some_faults, pytest.param(every_fault, marks=pytest.mark.slow)])
@pytest.mark.parametrize("job", JOBS)
def test_a_fault_gives_a_clear_error_or_a_right_result_and_no_leak(gpu, tmp_path, job, faults):
    complaints = sweep(gpu, partial(JOBS[job], gpu, tmp_path), faults)
    assert not complaints, "\n".join(f"{fault}: {text}" for fault, text in complaints.items())


def test_the_jobs_call_every_function_of_the_driver(gpu, tmp_path):
    called = {call for job in JOBS.values() for call in job(gpu, tmp_path, FAKE_TRACE=1).calls}
    only_after_a_fault = {"cuGetErrorString", "cuStreamDestroy"}
    assert set(re.findall(r"X\((cu\w+),", DRIVER_TABLE)) - called == only_after_a_fault


def test_an_error_has_its_number_even_if_the_driver_has_no_words_for_it(gpu):
    (outcome,) = gpu.steps("synchronize", FAKE_cuStreamSynchronize=999, FAKE_cuGetErrorString=1)
    assert outcome == "Error: waiting for cuda:0 failed: unknown (CUDA error 999)"


def test_a_put_whose_claims_could_not_be_cleared_clears_them_the_next_time(gpu):
    gpu.steps("put")
    launches = gpu.count("cuLaunchKernelEx")
    failed, repeated = gpu.steps("put", "put", FAKE_cuLaunchKernelEx=701, FAKE_LAST_cuLaunchKernelEx=1)
    assert "error 701" in failed
    assert (repeated, gpu.count("cuLaunchKernelEx")) == ("ok", 1 + launches)


@pytest.mark.parametrize(
    ("step", "function", "status"),
    [
        ("launch", "cuModuleLoadData", 2),
        ("launch", "cuLaunchKernelEx", 2),
        ("gemm=1", "cublasCreate", 3),
        ("gemm=1", "cublasSgemm", 3),
    ],
)
def test_idle_memory_makes_way_for_the_driver_and_cublas(gpu, step, function, status):
    once = {f"FAKE_{function}": status, f"FAKE_LAST_{function}": 1}
    assert gpu.steps("allocate=1", "drop", step, **once) == ["ok"] * 3
    assert gpu.count("cuMemFree") == 1
