"""The matrix benchmark runs, and its programs agree with their peers. Its times are not judged here."""

import json
import subprocess
import sys

import numpy as np
import pytest

from bench.matrix.workload import checked_error


@pytest.fixture
def rows(tmp_path, pytestconfig):
    def run(section, *flags):
        script, report = pytestconfig.rootpath / "bench/run.py", tmp_path / "report.json"
        selection = ["matrix", "--section", section, "--device", "cpu", *flags]
        subprocess.run([sys.executable, script, *selection, "--json", report], check=True)
        return json.loads(report.read_text())["matrix"][section]["rows"]

    return run


def test_both_interfaces_give_numpys_results(rows):
    programs = rows("programs", "--case", "tenth", "--no-peers")
    assert [row["case"].split("-")[0] for row in programs] == ["rbm", "hmc", "chain"]
    assert all({"cudamat", "anymat"} < row.keys() and row["error"] < 1e-4 for row in programs)


def test_the_sweep_checks_each_operation_on_a_peer(rows):
    checked = {row["operation"] for row in rows("sweep", "--case", "tiny") if "ratio" in row}
    assert {"positive", "logical_not", "add", "logical_xor", "where", "softmax_0", "correlate"} < checked


@pytest.mark.parametrize("wrong", [[1, 2.01], [1, np.nan], [1, 2, 0]])
def test_a_wrong_result_is_refused(wrong):
    with pytest.raises(ValueError, match="the result"):
        checked_error(np.array(wrong), np.array([1, 2]))
