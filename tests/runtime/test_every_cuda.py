"""Every kernel file compiles under every NVRTC, for every generation of card that this NVRTC knows.

The work is done by the C++ suite `Kernels` (tests/support/kernels.h), in whichever test programs have it.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
FILES = sorted(file.relative_to(ROOT / "src").as_posix() for file in (ROOT / "src").rglob("*.cu"))
AREAS = sorted(
    {
        file.parent.name
        for file in (ROOT / "tests").glob("*/*_test.cpp")
        if "(Kernels," in file.read_text("utf-8")
    }
)
ARCHS = [50, 61, 75, 86, 90, 100, 120]
ONLY_FOR = {"nets/recurrent/hopper/sweep.cu": [90], "learn/nmf/panels.cu": [86, 90, 100, 120]}
# Folders that `pip install --target` has put an NVRTC into.
TARGETS = [Path(folder) for folder in os.environ.get("ANYMAT_TEST_NVRTC", "").split(os.pathsep) if folder]


def left_out(build_dir, archs, **env):
    """Runs the suite, and gives each file and arch that it did not compile."""
    compiled = set()
    for area in AREAS:
        command = [build_dir / f"{area}_tests", "--gtest_filter=Kernels.*"]
        result = subprocess.run(command, env=os.environ | env, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stdout
        compiled |= set(re.findall(r"^kernel (\S+) sm_(\d+)$", result.stdout, re.MULTILINE))
    wanted = [(file, arch) for file in FILES for arch in archs if arch in ONLY_FOR.get(file, ARCHS)]
    return [(file, arch) for file, arch in wanted if (file, str(arch)) not in compiled]


def test_each_kernel_file_has_a_test_that_compiles_it_for_every_arch(build_dir):
    assert FILES
    assert left_out(build_dir, ARCHS, ANYMAT_TEST_KERNELS="list") == []


@pytest.mark.slow
@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.name)
def test_each_kernel_compiles(build_dir, target):
    (wheel,) = target.glob("nvidia_cuda_nvrtc*.dist-info")
    version = tuple(map(int, re.search(r"-(\d+)\.(\d+)", wheel.name).groups()))
    oldest, newest = 75 if version >= (13, 0) else 50, 120 if version >= (12, 8) else 90
    folder = next(target.glob("nvidia/**/*nvrtc-builtins*")).parent
    env = {"ANYMAT_TEST_KERNELS": "all", "ANYMAT_CUDA_LIBRARIES": str(folder)}
    assert left_out(build_dir, [arch for arch in ARCHS if oldest <= arch <= newest], **env) == []
