"""When element-wise work is compiled, under the fake driver."""

import sys

import pytest

PROGRAM = """
import sys
import anymat as am

x = am.empty((300, 300), "float32", device="cuda")
for line in sys.argv[1:]:
    print("case", file=sys.stderr, flush=True)
    exec(line)
    am.flush()
"""
CHAIN = "am.exp(x, out=x); am.sqrt(x, out=x); am.log(x, out=x); am.flush()"
APART = CHAIN.replace(";", "; am.flush();")


@pytest.fixture
def gpu(machine):
    return machine.install(13)


def costs(gpu, *lines, **env):
    """The compilations and the launches of each line."""
    result = gpu.run(sys.executable, "-c", PROGRAM, *lines, FAKE_TRACE=1, **env)
    assert result.returncode == 0, result.stderr[-2000:]
    return [
        (case.count("nvrtcCompileProgram"), case.count("cuLaunchKernelEx"))
        for case in result.stderr.split("case\n")[1:]
    ]


def test_a_group_is_compiled_in_place_of_its_calls(gpu):
    assert costs(gpu, CHAIN, CHAIN) == [(1, 1), (0, 1)]


def test_known_calls_are_fused_once_that_pays_and_from_then_on(gpu):
    *first, (compilations, _), last = costs(gpu, APART, CHAIN, CHAIN, f"for _ in range(9000): {CHAIN}", CHAIN)
    assert (first, compilations, last) == ([(3, 3), (0, 3), (0, 3)], 1, (0, 1))
    assert costs(gpu, CHAIN) == [(0, 1)]


def test_every_group_is_compiled_on_request(gpu):
    assert costs(gpu, APART, CHAIN, ANYMAT_FUSION="always") == [(3, 3), (1, 1)]


def test_a_program_that_never_repeats_stops_compiling(gpu):
    assert costs(gpu, *("am.exp(x, out=x);" * count for count in range(2, 14)))[-2:] == [(0, 12), (0, 13)]


def test_the_interpreter_of_small_calls_grows_once(gpu):
    lines = [f"am.{name}(x[:5], out=x[:5])" for name in ("exp", "sin", "exp", "gamma")]
    assert costs(gpu, *lines) == [(1, 1), (1, 1), (0, 1), (0, 1)]
