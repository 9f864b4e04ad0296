"""What every `anymat` command shares."""

import json
import re

import pytest


def test_version(anymat):
    assert re.fullmatch(r"anymat \d+\.\d+\.\d+\n", anymat.run("--version").stdout)


@pytest.mark.parametrize("command", ["doctor", "ica"])
def test_help_has_an_example_and_the_shared_options(anymat, command):
    assert f"\n  {command} " in anymat.run("--help").stdout
    result = anymat.run(command, "--help")
    assert result.returncode == 0
    for part in ("Example", "--device", "--threads", "--quiet", "--json"):
        assert part in result.stdout


def test_no_command_or_an_unknown_one_is_wrong_usage(anymat):
    result = anymat.run()
    assert (result.returncode, result.stdout) == (2, "")
    assert "Usage" in result.stderr
    assert "'anymat --help'" in anymat.error("dance", status=2)


@pytest.mark.parametrize(("arguments", "status"), [(["absent.edf", "--out", "out"], 1), (["--out"], 2)])
def test_a_failure_is_also_a_json_object(anymat, tmp_path, arguments, status):
    result = anymat.run("ica", "--json", *arguments, cwd=tmp_path)
    report = json.loads(result.stdout)
    assert result.returncode == report["error"]["status"] == status
    assert result.stderr == f"error: {report['error']['message']}\n"
    assert {"device", "seconds", "warnings"} < report.keys()


def test_the_device_option_overrides_the_environment(anymat):
    wrong = {"ANYMAT_DEVICE": "abacus"}
    assert "ANYMAT_DEVICE" in anymat.error("doctor", status=2, env=wrong)
    assert anymat.json("doctor", "--device", "cpu", env=wrong)["device"] == "cpu"
