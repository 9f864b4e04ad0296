"""What holds for every model."""

import json
import pickle
import struct
import warnings

import numpy as np
import pytest
import scipy.sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import anymat as am
from anymat import learn
from anymat.learn._learner import defaults_of
from tests.support.matrices import run_python
from tests.support.samples import blobs, documents, model_of, output_of

every_kind = pytest.mark.parametrize("kind", learn.__all__)
X, Y = documents()


@every_kind
def test_scikit_learns_checks_pass(kind):
    with warnings.catch_warnings(action="ignore"):
        results = check_estimator(getattr(learn, kind)(), on_fail=None)
    assert len(results) > 40
    assert [
        (result["check_name"], result["exception"]) for result in results if result["status"] == "failed"
    ] == []


@every_kind
def test_python_has_the_engines_defaults(kind):
    options = getattr(learn, kind)()._options()
    spelt_out = {"n_components": 2, "max_iter": 6} if kind == "TruncatedSVD" else {}
    assert options == {name: defaults_of(kind)[name] for name in options} | spelt_out


def test_models_work_in_a_pipeline_and_a_grid_search():
    x, y = blobs(200, 10, 4)
    pipeline = make_pipeline(StandardScaler(), learn.PCA(), learn.LogisticRegression())
    search = GridSearchCV(
        pipeline, {"pca__n_components": [1, 4], "logisticregression__C": [0.1, 1]}, cv=3
    ).fit(x, y)
    assert search.best_params_["pca__n_components"] == 4
    assert search.score(x, y) > 0.98


@every_kind
def test_defaults_work_on_ten_rows(device, kind):
    model = getattr(learn, kind)(device=device).fit(X[:10], Y[:10])
    # So few ratings leave ALS its biases alone, which its factors do not show.
    outputs = model.predict_ratings(X[:10]) if kind == "ALS" else output_of(model, X[:10])
    assert np.isfinite(outputs).all()
    if kind == "LinearRegression":  # with more features than rows, it fits the targets exactly
        assert outputs == pytest.approx(Y[:10], abs=1e-10)
    else:  # rounded, so that noise alone cannot tell rows apart
        assert len(np.unique(outputs.round(8), axis=0)) == 10


@every_kind
def test_a_saved_or_pickled_model_is_the_same_on_any_device(device, kind, tmp_path):
    model = model_of(kind, device=device).fit(X, Y)
    model.save(tmp_path / "model.safetensors")
    loaded = am.load(tmp_path / "model.safetensors", device="cpu")
    assert type(loaded) is type(model)
    np.testing.assert_allclose(output_of(loaded, X), output_of(model, X), atol=1e-6)
    np.testing.assert_array_equal(output_of(pickle.loads(pickle.dumps(model)), X), output_of(model, X))
    np.testing.assert_allclose(
        output_of(loaded.partial_fit(X, Y), X), output_of(model.partial_fit(X, Y), X), atol=1e-4
    )


@every_kind
def test_sparse_data_and_data_on_the_device_give_the_same_model(device, kind):
    expected = output_of(model_of(kind, device=device).fit(X, Y), X)
    for x in (scipy.sparse.csc_matrix(X), am.asarray(X, device=device), np.asfortranarray(X)):
        model = model_of(kind, device=None if isinstance(x, am.Matrix) else device).fit(x, Y)
        assert model.device_ == device
        np.testing.assert_allclose(output_of(model, x), expected, atol=1e-5)


@every_kind
def test_threads_change_no_bit(kind):
    x, y = documents(3000, 150)
    before, outputs = am.thread_count(), []
    try:
        for threads in (1, 3):
            am.set_thread_count(threads)
            outputs.append(output_of(model_of(kind, device="cpu").fit(x.astype(np.float32), y), x))
    finally:
        am.set_thread_count(before)
    np.testing.assert_array_equal(*outputs)


@every_kind
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_a_value_that_is_not_finite_is_refused_by_its_place_and_the_model_stays(device, kind, value, word):
    model = model_of(kind, device=device).fit(X, Y)
    before, bad = output_of(model, X), X.copy()
    bad[211, 7] = value
    for call in (model.fit, model.partial_fit):
        with pytest.raises(am.BadData, match=f"{word} in row 211, column 7"):
            call(bad, Y)
    np.testing.assert_array_equal(output_of(model, X), before)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("value", [np.nan, -np.inf])
@pytest.mark.parametrize("row", [0, len(X) - 1])
def test_a_weight_of_zero_hides_no_value_that_is_not_finite(device, form, value, row):
    bad, weights = X.copy(), np.ones(len(X))
    bad[row, 3], weights[row] = value, 0
    with pytest.raises(am.BadData, match=f"in row {row}, column 3"):
        learn.KMeans(2, device=device).fit(form(bad), sample_weight=weights)


def test_a_bad_row_keeps_its_number_when_rows_are_held_out():
    for row in [*range(30), len(X) - 1]:
        bad = X.copy()
        bad[row, 3] = np.nan
        with pytest.raises(am.BadData, match=f"^X contains NaN in row {row}, column 3"):
            learn.KMeans(2).fit(bad, holdout=0.15)
    with pytest.raises(am.BadData, match=f"validation data, X contains NaN in row {row},"):
        learn.KMeans(2).fit(X, validation=bad)


@every_kind
def test_values_whose_squares_overflow_give_an_error_or_a_finite_model(kind):
    x = (X * 1e30).astype(np.float32)
    try:
        with warnings.catch_warnings(action="ignore"):
            model = model_of(kind, device="cpu").fit(x, Y)
    except am.BadData as error:
        outcome = "overflow" in str(error)
    else:
        outcome = np.isfinite(output_of(model, x)).all()
    assert outcome


@pytest.mark.parametrize("kind", sorted(set(learn.__all__) - {"ALS"}))
def test_a_file_gives_the_model_of_its_rows(kind, tmp_path):
    dump_svmlight_file(X, Y, str(tmp_path / "rows.svm"))
    from_file = model_of(kind).fit(tmp_path / "rows.svm")
    in_memory = model_of(kind).fit(scipy.sparse.csr_array(X.astype(np.float32)), Y.astype(np.float32))
    np.testing.assert_allclose(
        output_of(from_file, tmp_path / "rows.svm"), output_of(in_memory, X), atol=2e-3
    )


def test_a_file_that_may_count_from_0_or_1_is_refused(tmp_path):
    (tmp_path / "rows.svm").write_text("0 1:2 5:1\n")
    with pytest.raises(am.Error, match="may count from 0 or 1"):
        learn.TruncatedSVD().fit(X).transform(tmp_path / "rows.svm")


@pytest.mark.parametrize(
    ("text", "y", "words"),
    [
        ("a,b,c\n1,x,2\n", None, r"give y='b';.* ignore='b'.* anymat.io.read"),
        ("a,b\n1,2\n", "c", r"no column 'c' for y=; give one of 'a', 'b', or its number, from 1 to 2"),
        ("1\n2\n", None, "y="),
    ],
)
def test_errors_of_files_name_pythons_arguments(tmp_path, text, y, words):
    (tmp_path / "rows.csv").write_text(text)
    with pytest.raises(am.InvalidArgument, match=words) as caught:
        learn.LinearRegression().fit(tmp_path / "rows.csv", y)
    assert " --" not in str(caught.value)


@pytest.mark.parametrize("verbose", [0, 1])
def test_verbose_shows_progress(capfd, verbose):
    learn.KMeans(2, verbose=verbose).fit(X)
    assert ("Fitting" in capfd.readouterr().err) == bool(verbose)


def test_held_out_rows_are_scored_and_not_trained_on():
    x = np.eye(400)
    y = np.random.default_rng(0).integers(2, size=400)
    model = learn.LogisticRegression(C=1e3).fit(x, y, holdout=0.25)
    assert (model.coef_ == 0).sum() == 100
    assert model.held_out_["accuracy"] < 0.7
    assert model.fit(x, y, validation=(x, y)).held_out_["accuracy"] == 1


def test_wrong_options_are_named():
    for model, error, words in [
        (learn.KMeans(0), am.InvalidArgument, "n_clusters must be from 1"),
        (learn.KMeans(2.5), am.WrongType, "n_clusters must be an integer"),
        (learn.LinearSVC(loss="log"), am.InvalidArgument, "one of squared_hinge, hinge"),
        (learn.NMF(beta_loss="kullback-leibler"), am.InvalidArgument, "only beta_loss='frobenius'"),
        (learn.LogisticRegression(tol=np.nan), am.InvalidArgument, "tol must be"),
    ]:
        with pytest.raises(error, match=words):
            model.fit(X, Y)


def test_a_model_file_is_plain_safetensors_with_a_version(tmp_path):
    model = learn.KMeans(3).fit(X)
    model.save(path := tmp_path / "model")
    content = path.read_bytes()
    (length,) = struct.unpack("<Q", content[:8])
    header, data = json.loads(content[8 : 8 + length]), content[8 + length :]
    assert header["__metadata__"].items() >= {"anymat_version": "1", "model": "KMeans"}.items()
    entry = header["cluster_centers_"]
    centres = np.frombuffer(data[slice(*entry["data_offsets"])]).reshape(entry["shape"])
    np.testing.assert_array_equal(centres, model.cluster_centers_)

    for damaged, words in [
        (content[:-1], "cut short"),
        (content[:-1] + b"?", "checksum"),
        (content.replace(b'"anymat_version":"1"', b'"anymat_version":"2"'), "version 2"),
        (pickle.dumps(model), "not an anymat model"),
    ]:
        path.write_bytes(damaged)
        with pytest.raises(am.Error, match=words):
            am.load(path)


def test_fitting_again_and_again_fits_a_small_gpu_or_flat_memory(device):
    """Each fit needs several megabytes, and the GPU may have 64."""
    program = f"""
        import os, resource
        os.environ["ANYMAT_GPU_MEMORY"] = "64M"
        from tests.support.samples import PARAMETERS, documents, model_of
        x, y = documents(400, 200)
        for round in range(12):
            for kind in PARAMETERS:
                model_of(kind, device="{device}").fit(x, y)
            print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    """
    kibibytes = [int(line) for line in run_python(program).split()]
    assert kibibytes[-1] - kibibytes[2] < 2000
