"""The benchmark of networks runs. Its times are not judged here."""

import functools
import importlib.util
import json
import os
import subprocess
import sys
import time

import pytest

from bench.nets.processes import StoppedError, Worker


def test_steps_are_timed_and_checked(tmp_path, pytestconfig):
    script, report = pytestconfig.rootpath / "bench/run.py", tmp_path / "report.json"
    names = ["tiny-crf100x64", "tiny-infer100x1"]
    selection = ["nets", "--section", "steps", "paths", "--case", *names, "--device", "cpu"]
    subprocess.run([sys.executable, script, *selection, "--json", report], check=True)
    tables = json.loads(report.read_text())["nets"]
    for section, column in [("steps", "anymat"), ("paths", "per step")]:
        assert [row["case"] for row in tables[section]["rows"] if row[column] > 0] == names
    if importlib.util.find_spec("torch"):
        assert all(row["error"] < 1e-4 for row in tables["steps"]["rows"])


def one_figure_then(end):
    yield {"first": 1}
    end()


@pytest.mark.parametrize(
    ("end", "message"),
    [(functools.partial(os._exit, 3), "status 3"), (functools.partial(int, "x"), "ValueError")],
)
def test_a_failure_keeps_the_figures_before_it(end, message):
    worker = Worker()
    figures = worker.figures_of(functools.partial(one_figure_then, end), 600)
    assert next(figures) == {"first": 1}
    with pytest.raises(StoppedError, match=message):
        next(figures)
    assert list(worker.figures_of(functools.partial(one_figure_then, int), 600)) == [{"first": 1}]
    worker.stop()


def test_a_hang_is_stopped():
    with pytest.raises(StoppedError, match="no figure within"):
        next(Worker().figures_of(functools.partial(time.sleep, 600), 0.1))
