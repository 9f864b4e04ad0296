"""A failure ends the whole job with one message and no model, and the job can resume."""

import contextlib
import itertools
import json
import os
import re
import signal
import time
from pathlib import Path

import pytest
from launcher import finish, needs_mpi
from test_cluster_results import assert_same_model

from tests.apps.test_train_command import SMALL, TEXTS, write

pytestmark = needs_mpi


def test_wrong_usage_is_told_once(mpi):
    assert "see 'anymat-mpi fit --help'" in mpi.error(3, "fit", "kmeans", status=2)


@pytest.mark.parametrize(("kind", "value"), [("svm", "x"), ("nmf", "-1")])
def test_a_bad_shard_is_named_once(mpi, data, tmp_path, kind, value):
    (tmp_path / "bad.svm").write_text(f"art 1:1\nnews 2:{value}\n")
    message = mpi.error(3, "fit", kind, data / "whole.svm", tmp_path / "bad.svm", "--out", tmp_path / "model")
    assert "bad.svm" in message
    assert "line 2" in message
    assert [file.name for file in tmp_path.iterdir()] == ["bad.svm"]


def test_of_the_ranks_that_fail_while_others_wait_the_lowest_speaks(mpi, data, tmp_path):
    fit = ["fit", "nmf", data / "whole.svm", "-k", 2, "--out", tmp_path / "model", "--json"]
    result = mpi.run(2, *fit, "--device", "cpu", ":", "-n", 2, *mpi.program, *fit, "--device", "cuda:63")
    assert (result.returncode, result.stderr.count("error: ")) == (1, 1), result.stderr
    assert re.match("rank 2: .*(driver|GPU|cuda:63)", json.loads(result.stdout)["error"]["message"])
    assert not list(tmp_path.iterdir())


def stopped_job(mpi, ranks, arguments, model, epochs, stop):
    """Signals a rank after the first checkpoint. Gives the arguments and result of a job long enough."""
    checkpoint = model.with_suffix(".checkpoint")
    for doublings in itertools.count():
        longer = [*arguments, "--epochs", epochs << doublings, "--device", "cpu"]
        job = mpi.start(ranks, *longer, "--checkpoint-every", 0, "--out", model)
        while not checkpoint.exists() and job.poll() is None:
            time.sleep(0.001)
        with contextlib.suppress(OSError, IndexError):
            children = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
            os.kill(int(children[-1]), stop)
        result = finish(job)
        if not model.exists():
            break
        model.unlink()
        checkpoint.unlink(missing_ok=True)
    return longer, result


def killed_job(*job):
    longer, result = stopped_job(*job, signal.SIGKILL)
    assert (result.returncode, result.stdout) == (128 + signal.SIGKILL, ""), result.stderr
    return longer


def test_a_killed_fit_resumes_with_another_count_of_ranks(anymat, mpi, data, tmp_path):
    fit = ["fit", "lda", data / "whole.svm", "-k", 3, "--learning-method", "batch", "--float64"]
    fit = killed_job(mpi, 3, fit, tmp_path / "model", 30)
    assert mpi.json(2, *fit, "--out", tmp_path / "model")["warnings"] == []
    assert not (tmp_path / "model.checkpoint").exists()
    anymat.json(*fit, "--out", tmp_path / "alone")
    assert_same_model(tmp_path / "model", tmp_path / "alone", 1e-6)


def test_a_rank_that_fails_with_exchanges_under_way_ends_the_job(anymat, mpi, data, tmp_path):
    """ALS notices an interruption after it has started the exchange of a stretch."""
    fit = ["fit", "als", data / "users.csv", "-k", 40, "--float64"]
    fit, result = stopped_job(mpi, 2, fit, tmp_path / "model", 6, signal.SIGINT)
    assert (result.returncode, result.stderr.count("error: ")) == (1, 1), result.stderr
    assert mpi.json(3, *fit, "--out", tmp_path / "model")["warnings"] == []
    anymat.json(*fit, "--out", tmp_path / "alone")
    assert_same_model(tmp_path / "model", tmp_path / "alone", 1e-6)


def test_a_stochastic_fit_keeps_the_steps_that_other_ranks_took(anymat, mpi, data, tmp_path):
    fit = ["fit", "lda", data / "whole.svm", "-k", 3, "--learning-method", "online", "--batch-size", 64]
    fit = killed_job(mpi, 2, [*fit, "--validation", data / "whole.svm"], tmp_path / "model", 8)
    resumed, fresh = (anymat.json(*fit, "--out", tmp_path / name)["held_out"] for name in ("model", "fresh"))
    assert resumed["perplexity"] == pytest.approx(fresh["perplexity"], rel=0.01)
    assert (tmp_path / "model").read_bytes() != (tmp_path / "fresh").read_bytes()


def test_a_killed_network_resumes_with_another_count_of_ranks(anymat, mpi, tmp_path):
    texts = write(tmp_path / "texts.txt", TEXTS["classifier"](32, 0))
    train = ["train", "classifier", texts, *SMALL, "--word-dropout", 0, "--optimizer", "sgd"]
    train = killed_job(mpi, 2, train, tmp_path / "model", 40)
    assert mpi.json(3, *train, "--out", tmp_path / "model")["warnings"] == []
    anymat.json(*train, "--out", tmp_path / "alone")
    assert_same_model(tmp_path / "model", tmp_path / "alone", 1e-4)
