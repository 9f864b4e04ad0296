"""What a process does with its GPU from start to exit, seen through the fake driver."""

import os

import pytest
from fake_machine import WINDOWS, library_names

MIB = 1 << 20


@pytest.fixture
def gpu(machine):
    return machine.install(13)


def test_a_short_or_cpu_job_leaves_the_driver_alone(gpu):
    assert gpu.steps("choose_for_seconds=0.1", "choose=cpu", "allocate_on_cpu=64") == ["cpu", "cpu", "ok"]
    assert gpu.calls == []


def test_a_running_gpu_takes_all_but_the_shortest_jobs(gpu):
    steps = ["choose=cuda", "choose_for_seconds=0.1", "choose_for_seconds=0.001"]
    assert gpu.steps(*steps) == ["cuda:0", "cuda:0", "cpu"]


def test_auto_takes_the_first_gpu_that_works(gpu):
    assert gpu.steps("choose=auto", FAKE_GPUS="61,90") == ["cuda:1"]


@pytest.mark.parametrize(
    "env",
    [
        {"ANYMAT_CUDA_DRIVER": "absent"},
        {"FAKE_GPUS": ""},
        {"CUDA_VISIBLE_DEVICES": "-1"},
        {"FAKE_cuInit": 34},
    ],
)
def test_having_no_gpu_is_silent_unless_one_is_asked_for(gpu, env):
    auto, by_name = gpu.steps("choose=auto", "choose=cuda", **env)
    assert auto == "cpu"
    assert by_name.startswith("SetupError")


def test_an_unusable_gpu_gets_one_warning_with_the_cure(machine):
    (outcome,) = machine.install(13, ["nvrtc"]).steps("choose=auto", FAKE_GPUS="90,90")
    assert outcome.startswith("cpu warning: using the CPU, because cuBLAS was not found")
    assert outcome.count("warning") == 1
    assert "pip install" in outcome


def test_a_damaged_cublas_is_noticed_before_the_job_starts(gpu):
    assert gpu.steps("choose=auto") == ["cuda:0"]
    (gpu.libraries / library_names("cublas", 13)[1]).write_text("half a download")
    assert gpu.steps("choose=auto")[0].startswith("cpu warning: using the CPU, because cuBLAS could not be")


def test_a_gpu_beyond_the_visible_ones(gpu):
    (outcome,) = gpu.steps("choose=cuda:1", FAKE_GPUS="90,90", CUDA_VISIBLE_DEVICES="1,2")
    assert "no cuda:1, as 1 GPU is visible" in outcome
    assert "entry 2" in outcome


def test_anymat_device_is_the_default(gpu):
    assert gpu.steps("choose", "choose=auto", ANYMAT_DEVICE="cpu") == ["cpu", "cuda:0"]
    assert "'tpu' in ANYMAT_DEVICE" in gpu.steps("choose", ANYMAT_DEVICE="tpu")[0]


def test_a_kernel_is_compiled_once_and_a_warm_start_does_not_load_nvrtc(gpu):
    assert gpu.steps("launch", "launch") == ["ok", "ok"]
    assert gpu.count("nvrtcCompileProgram --gpu-architecture=sm_90") == gpu.count("cuModuleLoadData") == 1
    assert gpu.steps("launch") == ["ok"]
    assert gpu.count("nvrtc") == 0


@pytest.mark.parametrize(
    ("step", "env"),
    [("launch=;", {}), ("launch", {"FAKE_GPUS": "86"}), ("launch", {"FAKE_IMAGE": "refused"})],
)
def test_another_source_or_card_or_a_refused_image_is_a_miss(gpu, step, env):
    gpu.steps("launch")
    assert gpu.steps(step, **env) == ["ok"]
    assert gpu.count("nvrtcCompileProgram") == 1


def test_a_replaced_nvrtc_is_a_miss(gpu):
    # Installed long ago, as MinGW reads times in whole seconds.
    for file in gpu.libraries.iterdir():
        os.utime(file, (1e9, 1e9))
    gpu.steps("launch")
    assert gpu.install(13).steps("launch") == ["ok"]
    assert gpu.count("nvrtcCompileProgram") == 1


def test_a_card_newer_than_nvrtc_gets_ptx(machine):
    assert machine.install(12).steps("launch", FAKE_GPUS="120") == ["ok"]
    assert machine.count("nvrtcCompileProgram --gpu-architecture=compute_90") == 1
    assert machine.calls.count("nvrtcGetPTX") == 1


def test_a_compiler_error_carries_its_log(gpu):
    (outcome,) = gpu.steps("launch", FAKE_nvrtcCompileProgram=6, FAKE_LOG="line 3 is wrong")
    assert "line 3 is wrong" in outcome


def test_the_shared_memory_limit_is_raised(gpu):
    allowed, refused = gpu.steps(f"launch_with_shared={95 << 10}", f"launch_with_shared={96 << 10}")
    assert allowed == "ok"
    assert "kernel probe (1x1x1 blocks of 1x1x1 threads, 98304 bytes shared) on cuda:0 failed" in refused


def test_cublas_is_loaded_at_the_first_product_and_takes_64_bit_sizes(gpu):
    gpu.steps("choose=cuda")  # checks this copy of cuBLAS, once and for all
    gpu.steps("choose=cuda", "launch")
    assert gpu.count("cublas") == 0
    assert gpu.steps(f"gemm={2**33}", "gemm=1") == ["ok", "ok"]
    assert gpu.count("cublasCreate") == gpu.count(f"cublasSgemm {2**33} 2 3") == 1


def test_cublas_failures(gpu):
    assert gpu.steps("gemm=1", FAKE_cublasCreate=3)[0].startswith("OutOfMemory: starting cuBLAS")
    assert gpu.steps("gemm=1", FAKE_cublasSgemm=13)[0].startswith("Error: a 1 x 3 by 3 x 2 product")
    assert "error 700" in gpu.steps("gemm=1", FAKE_cublasSgemm=13, FAKE_cuStreamSynchronize=700)[0]


@pytest.mark.parametrize("pinning", [0, 2])
def test_copies_with_and_without_pinned_memory(gpu, pinning):
    counts = [0, 1, 40_000, MIB, 2 * MIB, 5 * MIB + 3]
    assert gpu.steps(*(f"round_trip={n}" for n in counts), FAKE_cuMemHostAlloc=pinning) == ["ok"] * 6
    assert gpu.count("cuMemHostAlloc") == 1
    assert gpu.count("cuCtxPushCurrent") == gpu.count("cuCtxPopCurrent")


def test_memory_is_reused_and_given_back_when_it_runs_out(gpu):
    steps = [f"allocate={400 * MIB}", "drop"] * 2 + [f"allocate={800 * MIB}"] * 2 + ["allocate=1"]
    *before, refused, after = gpu.steps(*steps)
    assert [*before, after] == ["ok"] * 6
    assert refused.startswith("OutOfMemory: out of memory on cuda:0: 800.0 MiB wanted, 224.0 MiB free")
    assert gpu.calls[: gpu.calls.index("cuMemFree")].count("cuMemAlloc") == 1


def test_memory_that_the_driver_refuses_is_asked_for_twice(gpu):
    refused, later = gpu.steps("allocate=1", "synchronize", FAKE_cuMemAlloc=2)
    assert refused.startswith("OutOfMemory")
    assert (later, gpu.count("cuMemAlloc")) == ("ok", 2)


@pytest.mark.parametrize("cap", ["512M", "0.5G", "0.5 GiB", "512mb", "524288K", str(512 * MIB)])
def test_the_memory_cap(gpu, cap):
    allowed, refused = gpu.steps(f"allocate={512 * MIB}", "allocate=1", ANYMAT_GPU_MEMORY=cap)
    assert allowed == "ok"
    assert "raise ANYMAT_GPU_MEMORY, which allows 512.0 MiB" in refused


@pytest.mark.parametrize("cap", ["lots", "G", "2X", "-1G", "0", "nan", "1e30", "2GG"])
def test_a_cap_that_is_no_size(gpu, cap):
    (outcome,) = gpu.steps("choose=auto", ANYMAT_GPU_MEMORY=cap)
    assert outcome.startswith(f"Error: ANYMAT_GPU_MEMORY is '{cap}'")


def test_the_first_sticky_error_is_kept(gpu):
    launched, *later = gpu.steps(
        "launch", "synchronize", "launch", "allocate=1", FAKE_cuStreamSynchronize=700
    )
    assert launched == "ok"
    assert len(set(later)) == 1
    assert "restarted" in later[0]
    assert "ANYMAT_SYNC=1" in later[0]


def test_an_ordinary_error_is_not_kept(gpu):
    failed, later = gpu.steps("launch", "synchronize", FAKE_cuLaunchKernelEx=701)
    assert "error 701" in failed
    assert later == "ok"


def test_anymat_sync_names_the_faulty_kernel(gpu):
    assert "kernel probe" in gpu.steps("launch", FAKE_cuStreamSynchronize=700, ANYMAT_SYNC=1)[0]


def test_a_driver_that_has_shut_down_is_ignored(gpu):
    steps = [f"allocate={600 * MIB}", "synchronize"]
    assert gpu.steps(*steps, FAKE_cuStreamSynchronize=4, FAKE_cuMemFree=4) == ["ok", "ok"]


@pytest.mark.skipif(WINDOWS, reason="Windows cannot fork")
def test_a_forked_child_keeps_the_cpu_and_leaves_the_gpu_alone(gpu):
    steps = [f"allocate={600 * MIB}", "fork", "drop", "allocate_on_cpu=64", "launch", "choose=auto"]
    *before, launched, chosen = gpu.steps(*steps)
    assert before == ["ok"] * 4
    assert "spawn" in launched
    assert chosen.startswith("cpu warning")
    assert gpu.count("cuMemFree") == 0


@pytest.mark.skipif(WINDOWS, reason="Windows cannot fork")
def test_a_child_forked_before_cuda_started_may_use_it(gpu):
    assert gpu.steps("allocate_on_cpu=64", "fork", "launch") == ["ok"] * 3


def test_a_real_fault_is_reported_and_the_process_exits_cleanly(machine, device):
    if device != "cuda:0":
        pytest.skip("needs the first GPU")
    machine.env = dict(os.environ)
    _, *later = machine.steps("launch=a.values[i] = 1;", "synchronize", "allocate=1")
    assert later[0] == later[1]
    assert "error 700" in later[0]
