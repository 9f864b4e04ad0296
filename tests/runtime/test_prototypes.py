"""anymat's own declarations of the driver, against the CUDA toolkit's headers where there are any."""

import os
import re
from pathlib import Path

import pytest

OURS = (Path(__file__).parents[2] / "src/runtime/cuda/driver.h").read_text()
TYPEDEFS = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "include/cudaTypedefs.h"
WIDE = re.compile(r"\*|size_t|Handle|CU(context|stream|event|module|function|deviceptr_v2)\b")


def widths(parameters):
    return [64 if WIDE.search(parameter) else 32 for parameter in parameters.split(",")]


@pytest.mark.skipif(not TYPEDEFS.exists(), reason="no CUDA headers")
def test_each_function_has_the_parameters_of_its_version():
    typedefs = re.findall(r"\*PFN_(\w+)_v(\d+)\)\s*\(([^)]*)\)", TYPEDEFS.read_text())
    theirs = {(name, version): widths(parameters) for name, version, parameters in typedefs}
    functions = re.findall(r"X\((cu\w+), (\d+), ([^)]*)\)", OURS)
    ours = {(name, version): widths(parameters) for name, version, parameters in functions}
    assert len(ours) == OURS.count("X(cu")
    assert ours == {key: theirs.get(key) for key in ours}
