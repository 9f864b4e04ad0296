"""Where NVRTC and cuBLAS are looked for."""

import os
import shutil
from pathlib import Path

from fake_machine import WINDOWS

LIB = "bin" if WINDOWS else "lib"


def site_packages(prefix):
    return prefix / ("Lib" if WINDOWS else "lib/python3.12") / "site-packages"


def wheel_13(site):
    return site / "nvidia/cu13" / ("bin/x86_64" if WINDOWS else "lib")


def folders_found(report, name, under):
    paths = [Path(library["path"]) for library in report["libraries"] if library["name"] == name]
    return [path.parent for path in paths if path.is_relative_to(under)]


def test_the_order_of_search(machine, build_dir, tmp_path):
    root = tmp_path / "Zoë 脑电"
    machine.program_dir = root / "checkout/build"
    python = root / "python" / ("python.exe" if WINDOWS else "bin/python3")
    user = (
        root
        / "home"
        / ("Python/Python312/site-packages" if WINDOWS else ".local/lib/python3.9/site-packages")
    )
    folders = [
        machine.program_dir,
        wheel_13(root / "pythonpath"),
        wheel_13(site_packages(root / "venv")),
        wheel_13(site_packages(root / "checkout/.venv")),
        wheel_13(site_packages(root / "conda")),
        wheel_13(site_packages(root / "python")),
        wheel_13(user),
        root / "conda" / ("Library/bin" if WINDOWS else "lib"),
        root / "system",
        root / "cuda_home" / ("bin/x64" if WINDOWS else "lib64"),
        root / "cuda_path" / LIB,
    ]
    for folder in folders:
        machine.install(13, folder=folder)
    python.parent.mkdir(exist_ok=True)
    python.touch()
    for file in build_dir.iterdir():
        if file.name.startswith(("anymat.", "libanymat.")) or file.name == "anymat":
            shutil.copy(file, machine.program_dir)

    system = os.pathsep.join([str(root / "system"), os.environ.get("LD_LIBRARY_PATH", "")])
    report = machine.doctor(
        ANYMAT_CUDA_LIBRARIES=None,
        PYTHONPATH=root / "pythonpath",
        VIRTUAL_ENV=root / "venv",
        CONDA_PREFIX=root / "conda",
        PATH=os.pathsep.join([str(python.parent), system]),
        HOME=root / "home",
        APPDATA=root / "home",
        LD_LIBRARY_PATH=system,
        CUDA_HOME=root / "cuda_home",
        CUDA_PATH=root / "cuda_path",
    )
    assert folders_found(report, "NVRTC", root) == folders
    assert folders_found(report, "cuBLAS", root) == folders
    assert folders_found(report["gpus"][0], "NVRTC", root) == folders[:1]


def test_wheels_for_cuda_12_keep_each_library_apart(machine, tmp_path):
    nvidia = site_packages(tmp_path) / "nvidia"
    machine.install(12, ["nvrtc"], nvidia / "cuda_nvrtc" / LIB)
    machine.install(12, ["cublas"], nvidia / "cublas" / LIB)
    (gpu,) = machine.doctor(ANYMAT_CUDA_LIBRARIES=None, PYTHONPATH=None, VIRTUAL_ENV=tmp_path)["gpus"]
    assert folders_found(gpu, "NVRTC", tmp_path) == [nvidia / "cuda_nvrtc" / LIB]
    assert folders_found(gpu, "cuBLAS", tmp_path) == [nvidia / "cublas" / LIB]


def test_an_explicit_setting_is_all_that_is_searched(machine, tmp_path):
    machine.install(13, folder=machine.libraries / LIB)
    machine.install(13, folder=tmp_path / "elsewhere" / LIB)
    report = machine.doctor(CUDA_HOME=tmp_path / "elsewhere")
    assert [Path(library["path"]).parent for library in report["libraries"]] == [machine.libraries / LIB] * 2
