import numpy as np
import pytest
import scipy.sparse
from sklearn import linear_model, metrics, svm

import anymat as am
from anymat.learn import LinearRegression, LinearSVC, LogisticRegression
from tests.support.samples import blobs

FORMS = [np.asarray, scipy.sparse.csr_array]


def problem(classes, rows=200, cols=6):
    x, y = blobs(rows, cols, classes, spread=6)
    return x * (np.random.default_rng(2).random(x.shape) < 0.7), y


def assert_same_weights(ours, theirs, tolerance=1e-4):
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=tolerance)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=10 * tolerance)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("settings", [{}, {"fit_intercept": False, "class_weight": "balanced"}])
def test_logistic_regression_finds_scikit_learns_optimum(device, form, classes, settings):
    x, y = problem(classes)
    weights = np.random.default_rng(1).random(len(x))
    ours = LogisticRegression(tol=1e-12, device=device, **settings).fit(form(x), y, weights)
    theirs = linear_model.LogisticRegression(tol=1e-10, max_iter=1000, **settings).fit(x, y, weights)
    assert_same_weights(ours, theirs)
    np.testing.assert_allclose(ours.predict_proba(form(x)), theirs.predict_proba(x), atol=1e-4)
    measures = ours.evaluate(form(x), y)
    assert measures["accuracy"] == theirs.score(x, y)
    assert measures["log_loss"] == pytest.approx(metrics.log_loss(y, theirs.predict_proba(x)), rel=1e-4)
    if classes == 2:
        assert measures["auc"] == pytest.approx(metrics.roc_auc_score(y, ours.decision_function(x)))
        assert measures["f1"] == pytest.approx(metrics.f1_score(y, ours.predict(x)))


@pytest.mark.parametrize("l1_ratio", [0.5, 1])
def test_an_l1_penalty_leaves_the_same_weights_at_zero(device, l1_ratio):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100, 30))
    y = x[:, :3] @ [3, -2, 1] + rng.normal(size=100)
    ours = LinearRegression(alpha=20, l1_ratio=l1_ratio, tol=1e-12, device=device).fit(x, y)
    theirs = linear_model.ElasticNet(alpha=0.2, l1_ratio=l1_ratio, tol=1e-10).fit(x, y)
    assert_same_weights(ours, theirs)
    np.testing.assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)
    assert (ours.coef_ == 0).sum() > 10


@pytest.mark.parametrize(("loss", "tolerance"), [("squared_hinge", 1e-4), ("hinge", 1e-2)])
def test_support_vector_classifiers_agree_with_liblinear(device, loss, tolerance):
    x, y = problem(3)
    settings = {"loss": loss, "C": 0.01, "fit_intercept": False, "tol": 1e-10}
    assert_same_weights(
        LinearSVC(device=device, **settings).fit(x, y),
        svm.LinearSVC(max_iter=10**6, **settings).fit(x, y),
        tolerance,
    )


@pytest.mark.parametrize("form", FORMS)
def test_many_labels_are_each_fitted_as_if_alone(device, form):
    x, _ = problem(3)
    y = (x[:, :4] + np.random.default_rng(0).normal(0, 5, (len(x), 4)) > [0, 3, 9, -4]).astype(int)
    model = LogisticRegression(tol=1e-12, device=device).fit(x, form(y))
    for label in range(4):
        alone = linear_model.LogisticRegression(tol=1e-10).fit(x, y[:, label])
        np.testing.assert_allclose(model.coef_[label], alone.coef_[0], atol=1e-4)
        np.testing.assert_array_equal(model.predict(x)[:, label], alone.predict(x))
    assert model.evaluate(x, form(y))["auc"] == pytest.approx(
        metrics.roc_auc_score(y, model.decision_function(x))
    )


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("rows", [8, 200])
def test_least_squares_gives_the_shortest_exact_solution(device, form, rows):
    rng = np.random.default_rng(0)
    x = np.hstack(
        [
            rng.normal(size=(rows, 9)) * np.logspace(-1, 1, 9),
            np.eye(3)[rng.integers(3, size=rows)],
            np.ones((rows, 1)),
        ]
    )
    y = rng.normal(size=(rows, 2)) + 100
    model = LinearRegression(device=device).fit(form(x), y)
    expected = np.linalg.lstsq(x - x.mean(0), y - y.mean(0), rcond=1e-10)[0]
    np.testing.assert_allclose(model.coef_, expected.T, atol=1e-8)
    assert model.score(form(x), y) == pytest.approx(metrics.r2_score(y, model.predict(x)))


def test_wide_sparse_least_squares_converges(device):
    x = scipy.sparse.random_array((300, 5000), density=0.004, format="csr", rng=0)
    y = np.random.default_rng(0).normal(size=300)
    ours = LinearRegression(alpha=0.1, tol=1e-12, device=device).fit(x, y)
    assert_same_weights(ours, linear_model.Ridge(0.1).fit(x.toarray(), y))


@pytest.mark.parametrize("solver", ["lbfgs", "adagrad"])
@pytest.mark.parametrize("kind", [LogisticRegression, LinearSVC, LinearRegression])
def test_units_and_offsets_do_not_matter(device, kind, solver):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 5))
    y = x @ [1, -1, 2, 1, -2] + 0.1 * rng.normal(size=400)
    y = 1e4 * y + 1e6 if kind is LinearRegression else y > 0
    x = (x * [1, 1e6, 30, 2e3, 5] + [2e3, -1e7, 0, 0, 1e4]).astype(np.float32)
    assert kind(solver=solver, max_iter=30, device=device).fit(x, y).score(x, y) > 0.97


@pytest.mark.parametrize("solver", ["adagrad", "sgd", "adadelta", "rmsprop", "adam", "adamax"])
@pytest.mark.parametrize("form", FORMS)
def test_every_stochastic_solver_comes_near_the_optimum(solver, form):
    x, y = problem(3, rows=1000)
    loss = LogisticRegression(solver=solver, device="cpu").fit(form(x), y).evaluate(x, y)["log_loss"]
    assert loss < 1.05 * LogisticRegression(device="cpu").fit(x, y).evaluate(x, y)["log_loss"]


def test_steps_on_touched_rows_alone_learn_wide_data(device):
    x = scipy.sparse.random_array((300, 20_000), density=0.001, format="csr", rng=0)
    y = x @ np.random.default_rng(0).normal(size=20_000) > 0
    model = LogisticRegression(solver="adagrad", max_iter=3, batch_size=50, device=device).fit(x, y)
    assert model.score(x, y) > 0.97
    assert not model.coef_[0, x.sum(0) == 0].any()


@pytest.mark.parametrize(
    "labels", [[-1, 1], [1, 2], [0.0, 7.0], ["spam", "ham"], [False, True], [10, 9, 2**40]]
)
def test_any_coding_of_labels_comes_back(tmp_path, labels):
    x, y = blobs(10 * len(labels), 3, len(labels), spread=0.1)
    y = np.array(labels)[y]
    LogisticRegression().fit(x, y).save(tmp_path / "model")
    np.testing.assert_array_equal(am.load(tmp_path / "model").predict(x), y, strict=True)


def test_the_last_short_batch_counts(device):
    x = np.vstack([np.tile([[1.0, 0, 0], [0, 1, 0]], (16, 1)), [0, 0, 1]])
    y = [0, 1] * 16 + [2]
    model = LogisticRegression(solver="adagrad", C=1e4, batch_size=16, max_iter=40, device=device).fit(x, y)
    assert model.predict(x[-1:]) == [2]


def test_partial_fits_need_their_classes_at_first():
    x, y = blobs(600, 4, 3)
    model = LogisticRegression().partial_fit(x[y < 2], y[y < 2])
    with pytest.raises(am.BadData, match="give all classes"):
        model.partial_fit(x, y)
    model = LogisticRegression().partial_fit(x[:1], y[:1], classes=[0, 1, 2])
    for part in np.split(np.arange(600), 6):
        model.partial_fit(x[part], y[part])
    assert model.score(x, y) > 0.97


def test_a_partial_fit_keeps_what_a_full_one_found():
    x, y = problem(3, rows=1000)
    model = LogisticRegression().fit(x, y)
    before = model.evaluate(x, y)["log_loss"]
    assert model.partial_fit(x[:50], y[:50]).evaluate(x, y)["log_loss"] < 1.05 * before


def test_a_fit_that_is_cut_short_warns():
    with pytest.warns(RuntimeWarning, match="not converged in 2 iterations"):
        assert not LogisticRegression(max_iter=2).fit(*problem(3)).converged_


@pytest.mark.parametrize("form", [np.array, scipy.sparse.csr_array, am.asarray])
def test_a_table_of_labels_has_one_rule_in_every_form(device, form):
    x = np.random.default_rng(0).normal(size=(200, 6))
    marks = np.where(x[:, :4] > 0, 1.0, -1.0)
    model = LogisticRegression(device=device).fit(x, form(marks))
    np.testing.assert_array_equal(model.coef_, LogisticRegression(device=device).fit(x, marks > 0).coef_)
    assert model.score(x, form(marks)) == np.mean((model.predict(x) == (marks > 0)).all(1))
    with pytest.raises(am.BadData, match="has 4 targets, but y has 3"):
        model.partial_fit(x, form(marks[:, :3]))
    marks[7, 2] = 2
    for use in (model.fit, model.partial_fit, model.score):
        with pytest.raises(am.BadData, match="2 in row 7, column 2"):
            use(x, form(marks))


@pytest.mark.parametrize(("offset", "spread"), [(1.7e9, 1e4), (2024, 1)])
@pytest.mark.parametrize("cols", [5, 20_000])
def test_a_sparse_feature_far_from_zero_is_used_in_float32_and_a_constant_one_is_not(
    device, offset, spread, cols
):
    rng = np.random.default_rng(0)
    times = (offset + rng.normal(size=(400, 1)) * spread).astype(np.float32)
    others = scipy.sparse.random(400, cols, 0.001, random_state=rng)
    x = scipy.sparse.hstack([others, np.full((400, 1), 77.7), times], "csr", np.float32)
    y = (times[:, 0].astype(float) - offset) / spread
    model = LinearRegression(alpha=1, device=device).fit(x, y)
    expected = linear_model.Ridge(solver="svd").fit(x.toarray().astype(float), y)
    assert model.coef_[-2] == 0
    # The coefficient itself is as uncertain as float32 leaves a score: by 1% for the timestamps.
    assert model.score(x, y) == pytest.approx(expected.score(x.toarray().astype(float), y), abs=1e-3)
    assert LogisticRegression(device=device).fit(x, y > 0).score(x, y > 0) > 0.97
