"""anymat fit, predict, score and recommend."""

import os
import signal
import subprocess
import time

import numpy as np
import pytest

NAMES = np.array(["Iris setosa", "b", "größe"])
MEASURES = {
    "kmeans": "inertia",
    "minibatch-kmeans": "inertia",
    "logistic": "accuracy",
    "svm": "accuracy",
    "linear": "rmse",
    "nmf": "relative_error",
    "minibatch-nmf": "relative_error",
    "lda": "perplexity",
    "svd": "relative_error",
    "pca": "relative_error",
}


def samples(rows=90, cols=6, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.integers(3, size=rows)
    return rng.poisson(1 + 30 * (np.arange(cols) % 3 == labels[:, None])), labels


def write_table(path, x, labels=None, header=""):
    cells = x.astype(str) if labels is None else np.column_stack([x, labels])
    path.write_text(header + "".join(",".join(map(str, row)) + "\n" for row in cells), "utf-8")
    return path


def write_libsvm(path, x, labels):
    lines = (
        f"{label} " + " ".join(f"{i + 1}:{v}" for i, v in enumerate(row) if v)
        for row, label in zip(x, labels, strict=True)
    )
    path.write_text("\n".join(lines))
    return path


def predicted(anymat, *arguments):
    result = anymat.run("predict", *arguments, "--quiet")
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


@pytest.mark.parametrize("model", MEASURES)
def test_each_model_is_fitted_applied_and_scored(anymat, tmp_path, device, model):
    x, labels = samples()
    data, out = write_libsvm(tmp_path / "data.svm", x, labels), tmp_path / "model"
    count = [] if MEASURES[model] in ("accuracy", "rmse") else ["-k", 3]
    report = anymat.json("fit", model, data, "--out", out, *count, "--seed", 1, "--device", device)
    assert report.items() >= {"samples": 90, "features": 6, "device": device, "warnings": []}.items()
    assert sorted(tmp_path.iterdir()) == [data, out]

    results = np.loadtxt(predicted(anymat, out, data, "--device", device))
    np.testing.assert_allclose(
        np.array(anymat.json("predict", out, data)["predictions"], float), results, atol=1e-3
    )
    quality = anymat.json("score", out, data, "--device", device)[MEASURES[model]]
    if MEASURES[model] == "accuracy":
        assert quality == (results == labels).mean() == 1
    elif model == "linear":
        assert quality == pytest.approx(np.sqrt(np.mean((results - labels) ** 2)), rel=1e-3)
    elif "kmeans" in model:
        assert quality == pytest.approx(
            sum(x[labels == label].var(0).sum() * (labels == label).sum() for label in range(3)), rel=1e-3
        )
    else:
        assert results.shape == (90, 3)
        assert 0 < quality < (6 if model == "lda" else 0.2)


def test_labels_come_back_as_spelt_whether_or_not_the_data_keeps_them(anymat, tmp_path):
    x, labels = samples()
    data, out = write_table(tmp_path / "a.csv", x, NAMES[labels], "a,b,c,d,e,f,kind\n"), tmp_path / "model"
    assert anymat.json("fit", "logistic", data, "--label", "kind", "--out", out)["classes"] == list(NAMES)
    for table in (data, write_table(tmp_path / "b.csv", x)):
        assert predicted(anymat, out, table) == list(NAMES[labels])
    assert predicted(anymat, out, data, "--probabilities", "--out", tmp_path / "shares") == []
    np.testing.assert_array_equal(np.loadtxt(tmp_path / "shares").argmax(1), labels)


def test_many_labels_are_predicted_together(anymat, tmp_path):
    x, labels = samples()
    tags = np.array(["3,12", "7", "3,7"])[labels]
    data = write_libsvm(tmp_path / "data.svm", x, tags)
    anymat.json("fit", "logistic", data, "--out", tmp_path / "model")
    assert predicted(anymat, tmp_path / "model", data) == list(tags)
    assert anymat.json("score", tmp_path / "model", data)["auc"] == 1


def test_streamed_shards_give_the_model_of_one_file(anymat, tmp_path, device):
    x, labels = samples(300)
    whole = write_table(tmp_path / "whole.csv", x, labels)
    for index, part in enumerate(np.split(np.arange(300), [10, 200])):
        write_table(tmp_path / f"part{index:02}.csv", x[part], labels[part])
    scores = []
    for data, options in ((whole, []), (tmp_path / "part%02d.csv", ["--memory", "1K"])):
        anymat.json(
            "fit", "svm", data, "--out", tmp_path / "model", "--float64", "--device", device, *options
        )
        scores.append(np.loadtxt(predicted(anymat, tmp_path / "model", whole, "--scores")))
    np.testing.assert_allclose(*scores, atol=1e-6)


def test_held_out_data_is_scored(anymat, tmp_path):
    x, labels = samples()
    fit = ["fit", "logistic", write_table(tmp_path / "a.csv", x, labels), "--out", tmp_path / "model"]
    assert anymat.json(*fit, "--holdout", 0.2)["held_out"]["accuracy"] == 1
    wrong = write_table(tmp_path / "b.csv", x, (labels + 1) % 3)
    assert anymat.json(*fit, "--validation", wrong)["held_out"]["accuracy"] == 0


def test_ratings_are_fitted_by_their_ids(anymat, tmp_path, device):
    rows = [
        (f"{user:03}", f"film {item}", 5 if user % 2 == item % 2 else 0)
        for user in range(40)
        for item in range(20)
        if item != user % 20
    ]
    data, out = (
        write_table(tmp_path / "ratings.csv", np.array(rows), header="user,item,rating\n"),
        tmp_path / "model",
    )
    anymat.json("fit", "als", data, "-k", 2, "--regularization", 0.1, "--out", out, "--device", device)
    assert anymat.json("score", out, data)["rmse"] < 0.1
    pairs = write_table(
        tmp_path / "pairs.csv", np.array([["007", "film 7"], ["007", "film 2"], ["stranger", "novel"]])
    )
    np.testing.assert_allclose(np.loadtxt(predicted(anymat, out, pairs)), [5, 0, 2.4], atol=0.15)
    users, items = anymat.json("predict", out, pairs)["warnings"]
    assert ("1 of the 2 users" in users, "'stranger'" in users, "1 of the 3 items" in items) == (True,) * 3
    assert anymat.run("recommend", out, "007", "-k", 3).stdout == "007\tfilm 7\n"
    assert len(anymat.json("recommend", out, "--repeats")["recommendations"]) == 40
    assert "no user '7'" in anymat.error("recommend", out, "7")


@pytest.mark.parametrize("separator", [";", "\t", "|"])
@pytest.mark.parametrize("header", [[], [("user", "item", "rating")]])
def test_a_decimal_comma_after_names_is_no_separator(anymat, tmp_path, header, separator):
    rows = [*header, *((f"u{i % 5}", f"film{i % 7}", "4,5") for i in range(30))]
    data, out = tmp_path / "a.csv", tmp_path / "model"
    data.write_text("".join(separator.join(row) + "\n" for row in rows))
    assert anymat.json("fit", "als", data, "--out", out)["warnings"] == []
    assert set(predicted(anymat, out, data)) == {"4.5"}


@pytest.mark.parametrize("header", ["", "user,a,b,c,d,e\n"])
def test_a_column_for_each_item_is_not_taken_for_triples(anymat, tmp_path, header):
    fit = [
        "fit",
        "als",
        write_table(tmp_path / "a.csv", samples()[0], header=header),
        "--out",
        tmp_path / "model",
    ]
    assert "one for each item" in anymat.error(*fit)
    assert anymat.json(*fit, "--format", "ratings")["samples"] == 90


@pytest.mark.parametrize(
    ("model", "name", "place"),
    [
        (["nmf"], "a.csv", "line 50"),
        (["minibatch-nmf"], "a.npy", "row 50"),
        (["lda"], "a.svm", "line 50"),
        (["als", "--implicit"], "a.csv", "line 50"),
        (["als", "--implicit"], "a.mtx", "line 3"),
    ],
)
def test_a_negative_count_is_named_by_its_place(anymat, tmp_path, model, name, place):
    x = samples(cols=3)[0]
    x[49, 2] = -1
    write_table(tmp_path / "a.csv", x)
    write_libsvm(tmp_path / "a.svm", x, -np.ones(len(x), int))
    np.save(tmp_path / "a.npy", x)
    (tmp_path / "a.mtx").write_text("%%MatrixMarket matrix coordinate real general\n2 2 1\n1 2 -1\n")
    message = anymat.error("fit", *model, tmp_path / name, "--out", tmp_path / "model")
    assert [part in message for part in (name, place, "-1 is negative")] == [True] * 3, message


def test_a_failed_fit_names_the_line_and_leaves_the_model(anymat, tmp_path):
    data, out = write_libsvm(tmp_path / "data.svm", *samples()), tmp_path / "model"
    anymat.json("fit", "logistic", data, "--out", out)
    before = out.read_bytes()
    data.write_text(data.read_text() + "\n1 2:x\n")
    for command in (["fit", "logistic", data, "--out", out], ["predict", out, data], ["score", out, data]):
        message = anymat.error(*command)
        assert "data.svm" in message
        assert "line 91" in message
    assert out.read_bytes() == before
    assert sorted(tmp_path.iterdir()) == [data, out]


def test_mistakes_are_named(anymat, tmp_path):
    data, out = write_libsvm(tmp_path / "data.svm", *samples(5)), tmp_path / "model"
    assert "one of kmeans," in anymat.error("fit", "forest", data, "--out", out, status=2)
    assert "n_clusters must be from 1" in anymat.error("fit", "kmeans", data, "-k", 0, "--out", out, status=2)
    assert "n_samples=5" in anymat.error("fit", "kmeans", data, "--out", out)
    assert "is the input" in anymat.error("fit", "svd", data, "--out", data)
    assert "part%d.svm" in anymat.error("fit", "svd", tmp_path / "part%d.svm", "--out", out)
    assert "not an anymat model" in anymat.error("predict", data, data)
    anymat.json("fit", "svd", data, "--out", out)
    assert "gives no probabilities" in anymat.error("predict", out, data, "--probabilities", status=2)
    assert "not an ALS" in anymat.error("recommend", out)
    assert "not a checkpoint" in anymat.error(
        "fit", "svd", data, "--checkpoint", out, "--out", tmp_path / "other"
    )
    notes = tmp_path / "notes.txt"
    notes.write_text("kept")
    assert "cannot resume from the checkpoint" in anymat.error(
        "fit", "svd", data, "--checkpoint", notes, "--out", out
    )
    assert notes.read_text() == "kept"


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_a_killed_fit_resumes_from_its_checkpoint(anymat, tmp_path):
    data, out = write_table(tmp_path / "data.csv", *samples(400)), tmp_path / "model"
    fit = ["fit", "logistic", data, "--solver", "adam", "--epochs", 400, "--device", "cpu", "--out", out]
    anymat.json(*fit)
    expected = out.read_bytes()
    out.unlink()

    def kill_midway(*options):
        with subprocess.Popen(anymat.command(*fit, "--checkpoint-every", 0, "--quiet", *options)) as process:
            while not (tmp_path / "model.checkpoint").exists() and process.poll() is None:
                time.sleep(0.001)
            process.send_signal(signal.SIGKILL)
        assert not out.exists()

    kill_midway("--seed", 1)
    assert "starting afresh" in anymat.json(*fit)["warnings"][0]
    out.unlink()
    kill_midway()
    assert anymat.json(*fit)["warnings"] == []
    assert out.read_bytes() == expected
    assert not (tmp_path / "model.checkpoint").exists()


def test_predict_does_not_write_over_its_labels(anymat, tmp_path):
    x, y = samples()
    data, labels, model = write_table(tmp_path / "x.csv", x), tmp_path / "y.txt", tmp_path / "model"
    labels.write_text(text := "".join(f"{label}\n" for label in y[::-1]))
    anymat.json("fit", "logistic", data, "--labels", labels, "--out", model)
    assert "y.txt" in anymat.error("predict", model, data, "--labels", labels, "--out", labels)
    assert labels.read_text() == text
