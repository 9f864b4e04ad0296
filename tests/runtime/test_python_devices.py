"""How the Python package chooses its device, under the fake driver."""

import sys

PROGRAM = "import anymat as am; print(am.empty(1).device, am.empty(1).device, *am.devices())"


def test_a_gpu_is_the_default(machine):
    result = machine.install(13).run(sys.executable, "-c", PROGRAM)
    assert (result.stdout, result.stderr) == ("cuda:0 cuda:0 cpu cuda:0\n", "")


def test_an_unusable_gpu_gets_one_python_warning(machine):
    result = machine.run(sys.executable, "-W", "always", "-c", PROGRAM)
    assert result.stdout == "cpu cpu cpu\n"
    assert result.stderr.count("RuntimeWarning: using the CPU, because") == 1
    assert "pip install" in result.stderr
