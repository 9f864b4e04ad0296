"""`anymat train`, and `predict` and `score` on what it writes."""

import csv
import gzip
import json

import numpy as np
import pytest

SMALL = [
    "--embedding-size",
    8,
    "--feature-size",
    4,
    "--hidden-size",
    8,
    "--learning-rate",
    0.03,
    "--dropout",
    0,
]


def reviews(count, seed):
    """Only the order of two words tells the label."""
    rng, lines = np.random.default_rng(seed), []
    for _ in range(count):
        words = [*rng.choice(["a", "film", "très", "so"], rng.integers(4)), "good", "bad"]
        rng.shuffle(words)
        lines.append(" ".join(["01" if words.index("good") < words.index("bad") else "négatif", *words]))
    return lines


def chunks(count, seed):
    """A run of nouns is a chunk, and only the second column tells a noun."""
    rng, lines = np.random.default_rng(seed), []
    for _ in range(count):
        before = False
        for is_noun in rng.random(rng.integers(1, 7)) < 0.5:
            tag = "O" if not is_noun else "I-NP" if before else "B-NP"
            lines.append(f"{rng.choice(['#', 'x', 'y'])} {'NN' if is_noun else 'VB'} {tag}")
            before = is_noun
        lines.append("")
    return lines


TEXTS = {"classifier": reviews, "tagger": chunks}


def write(path, lines):
    path.write_bytes("".join(f"{line}\n" for line in lines).encode())
    return path


@pytest.fixture(scope="module")
def models(anymat, tmp_path_factory):
    folder = tmp_path_factory.mktemp("networks")
    for kind, make in TEXTS.items():
        data = write(folder / f"{kind}.txt", make(256, 0))
        anymat.json("train", kind, data, "--out", folder / kind, *SMALL, "--epochs", 15, "--device", "cpu")
    return folder


@pytest.mark.parametrize("kind", TEXTS)
def test_labels_come_back_as_spelt_with_or_without_them_in_the_data(kind, models, anymat, tmp_path, device):
    lines = TEXTS[kind](20, 1)
    if kind == "classifier":
        labels, bare = zip(*(line.split(" ", 1) for line in lines), strict=True)
    else:
        labels, bare = (
            [line.split()[-1] for line in lines if line],
            [line.rpartition(" ")[0] for line in lines],
        )
    for data in (write(tmp_path / "bare", bare), write(tmp_path / "labelled", lines)):
        assert anymat.run("predict", models / kind, data, "--device", device).stdout.splitlines() == list(
            labels
        )
    assert anymat.json("predict", models / kind, data)["predictions"] == list(labels)
    report = anymat.json("score", models / kind, data, "--device", device)
    assert (report["accuracy"], report["f1"], report.get("auc", 1), report["device"]) == (1, 1, 1, device)
    assert str(tmp_path / "bare") in anymat.error("score", models / kind, tmp_path / "bare")


def test_a_score_counts_chunks_and_new_tags(models, anymat, tmp_path):
    data = write(tmp_path / "data", ["x NN B-NP", "x NN B-NP", "x VB O", "new NN B-NP", "", "y VB B-VP"])
    report = anymat.json("score", models / "tagger", data)
    assert [report[key] for key in ("accuracy", "precision", "recall")] == pytest.approx(
        [3 / 5, 1 / 2, 1 / 4]
    )
    assert "'B-VP'" in report["warnings"][0]


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize(
    ("kind", "rows"),
    [
        ("classifier", [["1", 'a "fine" film'], ["0", '" dull "'], ["0", '"']]),
        ("tagger", [['"', "O"], ['5"', "B-NP"], [], ['"a"b"', "O"]]),
    ],
)
def test_a_spreadsheets_quotes_are_no_text(kind, rows, quoting, anymat, tmp_path):
    write(tmp_path / "plain", map(" ".join, rows))
    with (tmp_path / "table").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, "excel-tab", quoting=quoting).writerows(rows)
    for name in ("plain", "table"):
        anymat.json(
            "train",
            kind,
            tmp_path / name,
            "-o",
            tmp_path / f"{name}.model",
            *SMALL,
            "--epochs",
            1,
            "--device",
            "cpu",
        )
    assert (tmp_path / "plain.model").read_bytes() == (tmp_path / "table.model").read_bytes()


def test_a_first_word_that_may_be_a_label_is_not_lost(anymat, tmp_path):
    data = write(tmp_path / "data", ["good good film", "bad bad film", "bad film"] * 20)
    anymat.json("train", "classifier", data, "-o", tmp_path / "model", *SMALL, "--epochs", 20)
    report = anymat.json("predict", tmp_path / "model", write(tmp_path / "new", ["good film"]))
    assert report["predictions"] == ["good"]
    assert "read as text" in report["warnings"][0]
    report = anymat.json("predict", tmp_path / "model", write(tmp_path / "new", ["good film"] * 20))
    assert (report["predictions"], report["warnings"]) == (["bad"] * 20, [])


@pytest.mark.parametrize(
    ("command", "kind", "lines", "warning"),
    [
        ("predict", "classifier", ["good bad", "", "bad good"], "line 2 is empty"),
        ("predict", "tagger", ["x NN"] * 2001, "2001 tokens make one sentence"),
        ("score", "tagger", [*chunks(20, 1), "x NN NP"], "'NP' is no chunk tag"),
        ("train", "classifier", [*reviews(9, 1), "n/a so"], "line 10: only this line has the label 'n/a'"),
        ("train", "tagger", ["word part tag", *chunks(20, 1)], "line 1: only this line has the label 'tag'"),
    ],
)
def test_doubtful_text_is_named(command, kind, lines, warning, models, anymat, tmp_path):
    data = write(tmp_path / "data", lines)
    training = [kind, data, "-o", tmp_path / "model", *SMALL, "--epochs", 1]
    report = anymat.json(command, *(training if command == "train" else [models / kind, data]))
    assert warning in report["warnings"][-1]


def test_probabilities(models, anymat, tmp_path):
    data = write(tmp_path / "data", ["good bad", "bad good"])
    found = np.loadtxt(
        anymat.run("predict", models / "classifier", data, "--probabilities").stdout.splitlines()
    )
    np.testing.assert_allclose(found, np.eye(2), atol=0.1)
    assert "labels" in anymat.error("predict", models / "tagger", data, "--probabilities", status=2)


@pytest.mark.parametrize("kind", TEXTS)
def test_a_seed_gives_one_model_however_the_file_was_saved(kind, anymat, tmp_path):
    def model_of(content, *options):
        (tmp_path / "data").write_bytes(content)
        anymat.json(
            "train",
            kind,
            tmp_path / "data",
            "-o",
            tmp_path / "model",
            *SMALL,
            "--epochs",
            1,
            "--device",
            "cpu",
            *options,
        )
        return (tmp_path / "model").read_bytes()

    clean = "\n".join(TEXTS[kind](40, 0)).encode()
    expected = model_of(clean)
    for saved in [
        b"\xef\xbb\xbf" + clean.replace(b"\n", b" \r\n") + b"\r\n\r\n",
        b"\n\n" + clean.replace(b" ", b"\t").replace(b"\n", b"\r"),
        gzip.compress(
            clean.replace(b" ", b"\xc2\xa0") if kind == "classifier" else b"-DOCSTART- O\n\n" + clean
        ),
    ]:
        assert model_of(saved, "--threads", 1) == expected
    assert model_of(clean, "--seed", 1) != expected


@pytest.mark.parametrize("encoder", ["gru", "rnn", "convolution"])
def test_other_encoders_learn(encoder, models, anymat, tmp_path):
    data, options = (
        models / "tagger.txt",
        ["--encoder", encoder, "--layers", 2, "--epochs", 10, "--device", "cpu"],
    )
    anymat.json("train", "tagger", data, "--out", tmp_path / "model", *SMALL, *options)
    assert anymat.json("score", tmp_path / "model", data)["f1"] == 1


def test_bytes_that_are_not_utf8_are_kept(anymat, tmp_path):
    (tmp_path / "data").write_bytes(b"s\xed caf\xe9\nno t\xe9\n" * 20)
    result = anymat.run("train", "classifier", tmp_path / "data", "-o", tmp_path / "model", *SMALL, "--json")
    report = json.loads(result.stdout)
    assert report["words"] == 2
    assert 0 < report["loss"] < 0.1
    anymat.json("predict", tmp_path / "model", tmp_path / "data", "--out", tmp_path / "labels")
    assert (tmp_path / "labels").read_bytes().split() == [b"s\xed", b"no"] * 20


@pytest.mark.parametrize(
    ("kind", "content", "message"),
    [
        ("tagger", b"a DT O\n\nNew York NN B-NP\n", "line 3: there are 4 columns"),
        ("tagger", b"# newdoc\n1 a DET _\n2 b NOUN _\n3 c VERB _\n\n" * 3, "numbers the tokens"),
        ("tagger", b"a,DT,O\n", "line 1: there are 1 columns"),
        ("classifier", b"1,good film\n0,bad film\n", "line 1: '1,good' looks like fields of a table"),
        ("classifier", b"a good film\t1\na bad film\t0\n", "several words before a tab"),
        ("classifier", b"".join(b"w%d film\n" % i for i in range(30)), "no labels"),
        ("classifier", "1 a\n0 b\n".encode("utf-16"), "UTF-8"),
        ("classifier", b"bad\ta b\nvery bad\tc\ngood\td\n", "line 2: the label 'very bad' holds a blank"),
        ("classifier", b"bad\ta b\n\tc d\ngood\td\n", "line 2 has no label"),
        ("classifier", b"1 a\n1 b\n", "two different labels"),
        ("classifier", b"1\n0\n", "no words"),
        ("classifier", b"\n \n", "holds no text"),
        pytest.param("classifier", b"0 a\n1" + b" b" * 250_000, "line 2 has over 250000 words", id="long"),
    ],
)
def test_bad_text_is_named_and_leaves_nothing(kind, content, message, anymat, tmp_path):
    (tmp_path / "data").write_bytes(content)
    assert message in anymat.error("train", kind, tmp_path / "data", "--out", tmp_path / "model")
    assert [file.name for file in tmp_path.iterdir()] == ["data"]


def test_divergence_and_wrong_usage(models, anymat, tmp_path):
    data, out = models / "tagger.txt", ["--out", tmp_path / "model"]
    wild = ["--optimizer", "sgd", "--learning-rate", 1e38, "--clip-norm", 0]
    assert "lower the learning rate" in anymat.error("train", "tagger", data, *out, *wild)
    assert "classifier or tagger" in anymat.error("train", "parser", data, *out, status=2)
    assert "epochs" in anymat.error("train", "tagger", data, *out, "--epochs", 0, status=2)
    assert not list(tmp_path.iterdir())
