"""Each way that GPU set-up fails, as `anymat doctor` explains it."""

import pytest
from fake_machine import SUFFIX, library_names

INSTALL_12 = "pip install nvidia-cuda-nvrtc-cu12 nvidia-cublas-cu12"
INSTALL_13 = 'pip install "nvidia-cuda-nvrtc==13.*" "nvidia-cublas==13.*"'


def only_problem(report):
    (problem,) = report["problems"]
    return problem["cause"], problem["cure"]


def test_every_real_device_passes_the_self_test(anymat, device):
    report = anymat.json("doctor", "--device", device)
    assert (report["device"], report["self_test"]) == (device, True)


def test_a_sound_set_up_has_no_problem(machine):
    report = machine.install(13).doctor(FAKE_GPUS="90,86")
    assert report["problems"] == []
    assert report["driver_cuda_version"] == "13.0"
    assert [(gpu["device"], gpu["target"], gpu["usable"]) for gpu in report["gpus"]] == [
        ("cuda:0", "sm_90", True),
        ("cuda:1", "sm_86", True),
    ]
    assert report["gpus"][0]["uuid"] == "GPU-ab010000-0000-0000-0000-000000000000"


def test_the_text_shows_cards_paths_and_cures(machine):
    result = machine.install(13, ["nvrtc"]).run("anymat", "doctor")
    assert result.returncode == 0
    for words in ["Fake 90", "NOT USABLE", str(machine.libraries), "passed on cpu", INSTALL_13]:
        assert words in result.stdout


@pytest.mark.parametrize(("asked", "status"), [("auto", 0), ("cpu", 0), ("cuda", 1)])
def test_no_driver_fails_only_when_a_gpu_is_asked_for(machine, tmp_path, asked, status):
    report = machine.doctor(asked, status, ANYMAT_CUDA_DRIVER=tmp_path / "absent")
    cause, cure = only_problem(report)
    assert report["gpus"] == []
    assert "no NVIDIA driver" in cause
    assert "nvidia.com/drivers" in cure


@pytest.mark.parametrize(
    ("env", "in_cause", "in_cure"),
    [
        ({"FAKE_DRIVER_VERSION": 11040}, "supports CUDA 11.4", "525"),
        ({"FAKE_GPUS": ""}, "finds no GPU", "nvidia-smi"),
        ({"FAKE_GPUS": "37"}, "compute capability 3.7) is too old", "Maxwell"),
        ({"FAKE_cuInit": 3}, "forked", "spawn"),
        ({"FAKE_cuInit": 34}, "stub", "LD_LIBRARY_PATH"),
        ({"FAKE_cuInit": 802}, "not ready", "fabricmanager"),
        ({"FAKE_cuInit": 803}, "differ in version", "restart"),
        ({"FAKE_cuInit": 804}, "mismatched", "cuda-compat"),
        ({"FAKE_cuInit": 999}, "error 999", "reinstall"),
        ({"FAKE_LACKS": "cuMemAlloc"}, "lacks cuMemAlloc", "reinstall"),
        ({"FAKE_cuDeviceGetName": 999}, "error 999", "reinstall"),
        ({"FAKE_cuDevicePrimaryCtxRetain": 46}, "could not be started", "another program"),
        ({"FAKE_LT_PATCH": 7}, "is 13.0.7", INSTALL_13),
        ({"CUDA_VISIBLE_DEVICES": "-1"}, "hides every GPU", "unset"),
        ({"CUDA_VISIBLE_DEVICES": "1"}, "entry 1 names no GPU", "starts at 0"),
        ({"CUDA_VISIBLE_DEVICES": "0,0", "FAKE_cuInit": 101}, "'0,0'", "each GPU once"),
    ],
)
def test_an_unusable_gpu_gets_a_cause_and_a_cure(machine, env, in_cause, in_cure):
    report = machine.install(13).doctor("auto", **env)
    cause, cure = only_problem(report)
    assert report["device"] == "cpu"
    assert in_cause in cause
    assert in_cure in cure


def test_a_file_that_is_no_driver(machine, build_dir):
    cause, _ = only_problem(machine.doctor(ANYMAT_CUDA_DRIVER=build_dir / f"fake_cuda13{SUFFIX}"))
    assert "lacks the function cuInit" in cause


def test_a_driver_too_old_for_the_libraries(machine):
    nvrtc, cublas = machine.install(13).doctor(FAKE_DRIVER_VERSION=12040)["problems"]
    assert "supports CUDA 12.4, which is too old for the NVRTC 13" in nvrtc["cause"]
    assert "too old for the cuBLAS 13" in cublas["cause"]
    assert "version 580" in nvrtc["cure"]
    assert INSTALL_12 in nvrtc["cure"]


def test_a_card_too_old_for_the_libraries(machine):
    nvrtc, cublas = machine.install(13).doctor(FAKE_GPUS="70")["problems"]
    assert "compute capability 7.0) is too old for the NVRTC 13" in nvrtc["cause"]
    assert "too old for the cuBLAS 13" in cublas["cause"]
    assert INSTALL_12 in nvrtc["cure"]


def test_each_card_gets_the_libraries_that_suit_it(machine):
    report = machine.install(12).install(13).doctor(FAKE_GPUS="70,90")
    versions = [[library["version"] for library in gpu["libraries"]] for gpu in report["gpus"]]
    assert versions == [["12.4", "12.4.1"], ["13.0", "13.0.1"]]
    assert report["problems"] == []


@pytest.mark.parametrize(("present", "missing"), [("cublas", "NVRTC"), ("nvrtc", "cuBLAS")])
@pytest.mark.parametrize(("driver", "command"), [(12000, INSTALL_12), (13000, INSTALL_13)])
def test_a_missing_library_gets_its_install_command(machine, present, missing, driver, command):
    report = machine.install(12, [present]).doctor("cuda", 1, FAKE_DRIVER_VERSION=driver, FAKE_GPUS="90,90")
    cause, cure = only_problem(report)
    assert f"{missing} was not found" in cause
    assert command in cure


@pytest.mark.parametrize("name", library_names("nvrtc", 13) + library_names("cublas", 13))
def test_a_damaged_library_is_named_or_else_passed_over(machine, name):
    (machine.install(13).libraries / name).write_text("half a download")
    cause, _ = only_problem(machine.doctor())
    assert "could not be loaded" in cause
    assert name in cause
    assert machine.install(12).doctor()["problems"] == []


def test_a_dropped_entry_of_cuda_visible_devices(machine):
    report = machine.install(13).doctor(FAKE_GPUS="90,86", CUDA_VISIBLE_DEVICES="1,2")
    cause, cure = only_problem(report)
    assert [gpu["name"] for gpu in report["gpus"]] == ["Fake 86"]
    assert "entry 2 names no GPU and was dropped" in cause
    assert "numbering starts at 0" in cure


def test_a_bad_entry_hides_those_after_it(machine):
    cause, _ = only_problem(machine.install(13).doctor(FAKE_GPUS="90,86", CUDA_VISIBLE_DEVICES="0,7,1"))
    assert "entry 7 names no GPU and was dropped, with all that follow it" in cause


@pytest.mark.parametrize("visible", ["1,0", "0", "0,"])
def test_a_sound_list_of_visible_devices(machine, visible):
    assert machine.install(13).doctor(FAKE_GPUS="90,86", CUDA_VISIBLE_DEVICES=visible)["problems"] == []


def test_an_unwritable_cache(machine):
    machine.cache.write_text("a file in the folder's place")
    cause, cure = only_problem(machine.install(13).doctor())
    assert str(machine.cache) in cause
    assert "ANYMAT_CACHE_DIR" in cure


def test_the_self_test_catches_a_gpu_that_computes_nothing(machine):
    cause, _ = only_problem(machine.install(13).doctor("auto", 1))
    assert "self-test failed on cuda:0" in cause
    assert "wrong values" in cause
