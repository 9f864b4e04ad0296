"""Which calls are passed on, to which BLAS, and what the library brings into a program."""

import re
import shutil
import subprocess
import sys

import pytest

from tests.blas.calls import every_blas
from tests.blas.drop_in import LIBRARY, SYSTEM_LIBRARIES, DropIn, from_debian, linux_only

pytestmark = linux_only


@pytest.fixture
def reference():
    return from_debian("libblas-test", SYSTEM_LIBRARIES / "blas/libblas.so.3")


def test_it_exports_only_blas_names(build_dir):
    listing = subprocess.check_output(["nm", "--dynamic", "--defined-only", build_dir / LIBRARY], text=True)
    names = {blas.name(operation) for blas in every_blas() for operation in ("gemm", "syrk")}
    assert {line.split()[-1] for line in listing.splitlines()} == names


def test_it_needs_only_the_c_library(build_dir):
    listing = subprocess.check_output(["readelf", "--dynamic", build_dir / LIBRARY], text=True)
    needed = re.findall(r"\(NEEDED\).*\[(.+?)\.so", listing)
    assert {name for name in needed if not name.startswith("ld-")} - {"libdl", "libpthread"} == {"libc"}


def test_the_engine_loads_at_the_first_large_call_and_the_driver_later(fake_gpu, build_dir):
    fake_gpu.scenario("engine_loads_late", cwd=build_dir, LD_PRELOAD=f"./{LIBRARY}")


def test_without_a_gpu_numpy_gets_the_same_bits_and_no_output(no_gpu):
    quiet = no_gpu.given(ANYMAT_LOG=None, OPENBLAS_CORETYPE=None)
    run = quiet.scenario("digest_of_products")
    assert run == quiet.scenario("digest_of_products", LD_PRELOAD=None)
    assert (len(run.stdout.split()), run.stderr) == (12, "")


def test_the_log_says_where_each_call_ran_and_why(no_gpu):
    run = no_gpu.scenario("large_then_small", OPENBLAS_CORETYPE=None, ANYMAT_DEVICE="cpu")
    assert re.search(
        r"dgemm\w* m=501 n=501 k=501 passed to /.*blas.*, [\d.]+ ms: ANYMAT_DEVICE is cpu\n", run.stderr
    )
    assert run.calls == {"passed": 2}
    assert (
        "it is under ANYMAT_BLAS_MIN_SIZE"
        in no_gpu.scenario("large_then_small", ANYMAT_BLAS_MIN_SIZE=502).stderr
    )


def test_the_log_says_if_no_call_came(no_gpu, build_dir):
    assert "no GEMM or SYRK call came from blas_host" in no_gpu.run(build_dir / "blas_host").stderr
    assert no_gpu.run(build_dir / "blas_host", ANYMAT_LOG=0).stderr == ""


def test_small_calls_stay_with_the_next_blas_beside_a_gpu(fake_gpu):
    assert fake_gpu.scenario("large_then_small", ANYMAT_DEVICE="cuda").calls == {"gpu": 1, "passed": 1}
    run = fake_gpu.scenario("large_then_small", ANYMAT_DEVICE="cuda", ANYMAT_BLAS_MIN_SIZE=40)
    assert run.calls == {"gpu": 2}


@pytest.mark.parametrize("log", [1, None])
def test_each_library_keeps_its_own_blas(no_gpu, reference, log):
    wide = from_debian("libblas64-test", SYSTEM_LIBRARIES / "blas64/libblas64.so.3")
    run = no_gpu.scenario("private_libraries", reference, wide, ANYMAT_LOG=log)
    if log:
        # Which of anymat and the reference takes the other large call depends on the CPU.
        assert run.calls in ({"passed": 5, "cpu": 1}, {"passed": 6})
        assert re.search(r"m=501 .* passed to .*libblas64.*: that BLAS has 64-bit integers", run.stderr)


def test_it_takes_large_calls_from_a_much_slower_blas(no_gpu, build_dir):
    run = no_gpu.run(build_dir / "blas_host", "large", LD_PRELOAD=f"{LIBRARY} slow_blas.so")
    assert (run.stdout, run.calls) == ("501\n", {"cpu": 1})
    assert re.search(r"m=501 .* on cpu, .*the next BLAS is much slower", run.stderr)


def test_a_private_blas_is_found_from_anywhere_and_stays_loaded(no_gpu, reference):
    assert no_gpu.scenario("unloaded_library", reference).calls == {"passed": 2}


def test_without_another_blas_it_computes_small_calls_too(fake_gpu, build_dir):
    run = fake_gpu.run(build_dir / "blas_host", "small", LD_PRELOAD=None, ANYMAT_BLAS_REQUIRE_GPU=1)
    assert (run.stdout, run.calls) == ("3\n", {"cpu": 1})


def test_two_copies_do_not_pass_a_call_to_and_fro(no_gpu, build_dir, tmp_path):
    shutil.copy(build_dir / LIBRARY, tmp_path)
    run = no_gpu.run(build_dir / "blas_host", "small", cwd=tmp_path, LD_PRELOAD=f"{LIBRARY} ./{LIBRARY}")
    assert run.stdout == "3\n"


def test_the_engine_is_found_through_a_link(build_dir, tmp_path):
    folder = tmp_path / "prüfung 检查"
    folder.mkdir()
    (folder / LIBRARY).symlink_to(build_dir / LIBRARY)
    run = DropIn.of(folder).run(build_dir / "blas_host", "large", ANYMAT_DEVICE="cpu")
    assert (run.stdout, run.calls) == ("501\n", {"cpu": 1})


def test_without_its_engine_it_warns_once_and_passes_calls_on(build_dir, tmp_path):
    shutil.copy(build_dir / LIBRARY, tmp_path)
    run = DropIn.of(tmp_path).scenario("many_large_products")
    assert run.calls == {"passed": 3}
    assert [f"{tmp_path}/libanymat.so" in complaint for complaint in run.complaints] == [True]


@pytest.mark.parametrize(
    "variable", ["ANYMAT_BLAS_MIN_SIZE", "ANYMAT_BLAS_REQUIRE_GPU", "ANYMAT_DEVICE", "ANYMAT_THREADS"]
)
def test_a_bad_setting_gets_one_warning_and_the_right_result(no_gpu, variable):
    run = no_gpu.scenario("many_large_products", **{variable: "plenty"})
    assert [complaint.startswith("warning") and "plenty" in complaint for complaint in run.complaints] == [
        True
    ]


def test_a_program_that_exits_while_a_thread_multiplies_ends_cleanly(fake_gpu):
    script = (
        "import threading, time; from tests.blas.scenarios import check_ones\n"
        "def work():\n"
        "    while True: check_ones(60)\n"
        "check_ones(60); threading.Thread(target=work, daemon=True).start(); time.sleep(0.05)"
    )
    assert fake_gpu.taking_all("gpu", tile=16).run(sys.executable, "-c", script).calls["gpu"] >= 1
