"""Living in a Python process: import, threads, Ctrl-C, fork and exit."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import anymat as am
from tests.support.matrices import run_python

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


@on_linux
def test_import_and_work_on_the_cpu_load_no_cuda():
    program = "import anymat as am; am.ones(3, device='cpu').sum().item(); am.synchronize()"
    # The loader then reports every library that is looked for, found or not.
    log = run_python(
        f"import subprocess, sys; subprocess.run([sys.executable, '-c', {program!r}], stderr=1, check=True)",
        env=os.environ | {"LD_DEBUG": "libs"},
    )
    assert "libanymat" in log
    assert [name for name in ["libcuda.", "libnvrtc", "libcublas"] if name in log] == []


def test_the_default_device_is_chosen_at_first_use(device):
    program = f"""
        import os
        import anymat as am
        os.environ["ANYMAT_DEVICE"] = {device!r}
        print(am.zeros(1).device, am.asarray([1]).device, am.default_device())
    """
    assert run_python(program).split() == [device] * 3
    assert device in am.devices()


def test_auto_takes_a_gpu_if_there_is_one():
    assert am.zeros(1, device="auto").device == am.devices()[:2][-1]


def test_the_thread_count_can_be_set():
    before = am.thread_count()
    am.set_thread_count(before + 1)
    assert am.thread_count() == before + 1
    am.set_thread_count(before)


def test_threads_share_the_engine(device):
    def work(step):
        shape = (300, 200) if step % 2 else (3, 2)
        total, shared = am.zeros(shape, device=device), np.full(shape, float(step))
        for _ in range(100):
            total += am.asarray(shared, device=device) * 2
            total -= total.mean() / total.max() * step
        return total.mean().item()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(1, 9))) == [100 * step for step in range(1, 9)]


def test_threads_that_share_a_generator_draw_different_numbers(device):
    rng = am.random.default_rng(0)
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: rng.random(40_000, device=device)[0].item(), range(100)))) == 100


def interrupted(device, set_up, work, afterwards):
    """Prints `afterwards`, once Ctrl-C has come from another thread during `work`, which never ends."""
    return run_python(f"""
        import os, signal, sys, threading
        import numpy as np
        import anymat as am

        device = {device!r}
        {set_up}
        am.synchronize()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        # The timer's thread then gets the GIL only if it is given up.
        sys.setswitchinterval(1000)
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            while True:
                {work}
        except KeyboardInterrupt:
            print({afterwards})
    """)


@on_linux
def test_ctrl_c_cuts_a_product_on_the_cpu_short():
    set_up = "x = am.ones((9000, 9000), 'float32', device=device); out = am.zeros_like(x)"
    assert interrupted("cpu", set_up, "am.matmul(x, x, out).sum().item()", "(out == 9000).all()") == "False\n"


@on_linux
def test_the_engine_works_after_ctrl_c(device):
    set_up = "x = am.ones((2000, 2000), device=device)"
    assert interrupted(device, set_up, "(x @ x).sum().item()", "(x[0] * 2).sum()") == "4000.0\n"


@on_linux
def test_ctrl_c_ends_a_fit(device):
    set_up = "ica = am.ICA(tol=1e-300, anneal=1, max_iter=10**9, device=device)"
    assert (
        interrupted(device, set_up, "ica.fit(np.random.rand(20000, 8))", "hasattr(ica, 'mean_')") == "False\n"
    )


@on_linux
def test_a_programs_own_signal_handler_does_not_cut_work_short():
    program = """
        import os, signal, sys, threading
        import anymat as am

        x = am.ones((1500, 1500), device="cpu")
        caught = []
        signal.signal(signal.SIGINT, lambda *_: caught.append(True))
        threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
        while not caught:
            assert (x @ x).min() == 1500
        print("finished")
    """
    assert run_python(program) == "finished\n"


@on_linux
def test_a_forked_child_works_on_the_cpu(device):
    program = f"""
        import os
        import anymat as am

        am.ones(3, device={device!r}).sum().item()
        pending = am.ones((500, 500), device="cpu") * 2
        if os.fork() == 0:
            os._exit(int((pending @ pending).max() != 2000))
        print(os.wait()[1], pending.sum().item())
    """
    assert run_python(program) == "0 500000.0\n"


def test_exit_is_silent_with_work_pending_and_memory_shared(device):
    program = f"""
        import os
        import numpy as np
        import anymat as am

        os.dup2(1, 2)
        x = am.asarray(np.ones(50_000), device={device!r})
        kept = [x, x * 2 + 1, x.__dlpack__(), x.numpy()]
        kept.append(kept)
    """
    assert run_python(program) == ""


@pytest.mark.parametrize(
    "work",
    [
        "(x @ x).sum().item()",
        "am.asarray(a, device=device) @ am.from_dlpack(a).to(device)",
        "am.array(a.astype('int16'), device=device)",
        "am.set_fusion(True)",
        "repr(x)",
        "np.sum(x, where=a > 0)",
        "x[Slow()]",
        "am.ICA(max_iter=1, device=device).fit(np.random.rand(2000, 3))",
        "cm.dot(m, m).asarray()",
        "m.sum(Slow())",
    ],
)
def test_exit_is_silent_while_daemon_threads_work(work, device):
    program = f"""
        import os, sys, threading, time, warnings
        from functools import partial
        os.environ["ANYMAT_DEVICE"] = device = {device!r}
        import numpy as np
        import anymat as am
        import cudamat as cm

        class Slow:
            def __index__(self):
                time.sleep(0.001)
                return 0

        def work():
            while True:
                {work}
                started.set()

        os.dup2(1, 2)
        warnings.simplefilter("ignore")
        a = np.ones((300, 300))
        x, m, started = am.array(a), cm.CUDAMatrix(a), threading.Event()
        # Gives the threads time to ask for the GIL while modules are torn down.
        pause = staticmethod(partial(time.sleep, 0.1))
        sys.modules["slow_exit"] = type("SlowExit", (), {{"__del__": pause}})()
        for _ in range(2):
            threading.Thread(target=work, daemon=True).start()
        assert started.wait(60)
    """
    assert run_python(program) == ""


@on_linux
def test_ctrl_c_cuts_a_correlation_on_the_cpu_short():
    set_up = "x = am.ones((2001, 2001), device=device); out = am.zeros_like(x)"
    work = "am.correlate(x, x[:201, :201], out=out)"
    assert interrupted("cpu", set_up, work, "out.max() < 201 * 201") == "True\n"
