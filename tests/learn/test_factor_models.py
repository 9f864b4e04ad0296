import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
from sklearn import decomposition

import anymat as am
from anymat.learn import NMF, PCA, LatentDirichletAllocation, MiniBatchNMF, TruncatedSVD
from tests.support.samples import documents

FORMS = [np.asarray, scipy.sparse.csr_array]


def graded(rows, cols, decay=0.7):
    rng = np.random.default_rng(0)
    rank = min(rows, cols)
    return rng.normal(size=(rows, rank)) * decay ** np.arange(rank) @ rng.normal(size=(rank, cols)) + 0.5


def assert_same_decomposition(ours, theirs, tolerance=1e-6):
    for name in ("components_", "singular_values_", "explained_variance_", "explained_variance_ratio_"):
        np.testing.assert_allclose(
            getattr(ours, name), getattr(theirs, name), rtol=tolerance, atol=tolerance, err_msg=name
        )


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(200, 12), (30, 700), (150, 130)])
@pytest.mark.parametrize("whiten", [False, True])
def test_pca_agrees_with_a_full_svd(device, form, shape, whiten):
    x = graded(*shape)
    ours = PCA(5, whiten=whiten, device=device).fit(form(x))
    theirs = decomposition.PCA(5, whiten=whiten, svd_solver="full").fit(x)
    assert_same_decomposition(ours, theirs)
    np.testing.assert_allclose(ours.transform(form(x)), theirs.transform(x), atol=1e-5)
    np.testing.assert_allclose(
        ours.inverse_transform(x[:, :5]), theirs.inverse_transform(x[:, :5]), atol=1e-5
    )
    assert ours.noise_variance_ == pytest.approx(theirs.noise_variance_)
    if not whiten:
        assert ours.score(form(x)) == pytest.approx(theirs.score(x))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(200, 12), (60, 700)])
def test_truncated_svd_agrees_with_arpack(device, form, shape):
    x = graded(*shape, decay=0.95)
    ours = TruncatedSVD(5, algorithm="arpack", device=device).fit(form(x))
    assert_same_decomposition(ours, decomposition.TruncatedSVD(5, algorithm="arpack").fit(x), 1e-4)
    error = np.linalg.norm(x - ours.inverse_transform(ours.transform(x))) / np.linalg.norm(x)
    assert ours.evaluate(form(x))["relative_error"] == pytest.approx(error)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "x", [graded(10, 900, 1), graded(40, 9, 1), np.ones((6, 900)), np.zeros((6, 4))], ids=range(4)
)
def test_all_components_are_orthonormal_and_give_the_data_back(device, x, dtype):
    model = PCA(device=device).fit(x.astype(dtype))
    np.testing.assert_allclose(model.components_ @ model.components_.T, np.eye(min(x.shape)), atol=1e-5)
    np.testing.assert_allclose(model.inverse_transform(model.transform(x)), x, atol=1e-3)


@pytest.mark.parametrize("cols", [10, 900])
def test_pca_in_float32_bears_offsets_and_unscaled_features(device, cols):
    x = graded(100, cols) + 300
    x[:, 0] *= 1e3
    x = x.astype(np.float32)
    expected = decomposition.PCA(4, svd_solver="full").fit(x.astype(float)).explained_variance_
    np.testing.assert_allclose(PCA(4, device=device).fit(x).explained_variance_, expected, rtol=1e-2)


@pytest.mark.parametrize("count", [None, 3])
@pytest.mark.parametrize(
    "x", [np.c_[graded(50, 3), np.ones(50)], graded(50, 3)[:, [0, 1, 2, 0]], graded(4, 9), np.ones((5, 4))]
)
def test_pca_scores_data_that_lacks_a_direction(device, x, count):
    model = PCA(count, device=device).fit(x)
    assert np.isfinite(model.score(x))
    assert model.score(x + np.arange(x.shape[1])) < model.score(x) - 1e6


@pytest.mark.parametrize("kind", [PCA, TruncatedSVD])
def test_a_start_from_a_sample_finds_what_only_other_rows_hold(device, kind):
    x = np.zeros((40_000, 400), np.float32)
    x[:, :20] = graded(40_000, 20)
    x[:, 0] *= 30
    x[[5, 7], 398:] = [[600, 500], [-600, -500]]
    x[[5, 7], :20] = 0
    centred = x.astype(float) - x.mean(0, float) * (kind is PCA)
    squares, vectors = np.linalg.eigh(centred.T @ centred)
    model = kind(3, device=device).fit(x)
    assert model.n_iter_ < 6
    assert np.abs(model.components_[:, 399]).max() > 0.5
    np.testing.assert_allclose(model.singular_values_**2, squares[:-4:-1], rtol=1e-4)
    np.testing.assert_allclose(np.abs(model.components_ @ vectors[:, :-4:-1]), np.eye(3), atol=2e-3)


@pytest.mark.parametrize("rare", [False, True])
def test_a_start_from_a_sample_finds_a_component_just_above_a_flat_spectrum(device, rare):
    noise = np.random.default_rng(0).standard_normal((33_000, 400), np.float32)
    x = np.zeros_like(noise)
    x[::2, :3] = noise[::2, :3] * [10, 5, 1.39]
    x[1::2, 3:399] = noise[1::2, 3:399]
    x[[1, 3] if rare else np.s_[1::2], 399] = [146, -146] if rare else noise[1::2, 399] * 1.6
    expected = np.linalg.eigvalsh(np.cov(x.T))[:-4:-1]
    for seed in range(2):
        model = PCA(3, random_state=seed, device=device).fit(x)
        np.testing.assert_allclose(model.explained_variance_, expected, rtol=0.01)


def test_a_fraction_chooses_the_number_of_components():
    x = graded(100, 20)
    assert PCA(0.95).fit(x).n_components_ == decomposition.PCA(0.95).fit(x).n_components_


@pytest.mark.parametrize("kind", [PCA, TruncatedSVD])
def test_partial_fits_of_all_components_equal_one_fit(device, kind):
    x = graded(90, 6) + np.arange(90)[:, None] / 30
    model = kind(6, device=device)
    for part in np.split(x, [20, 21, 60]):
        model.partial_fit(part)
    assert_same_decomposition(model, kind(6, device=device).fit(x))


@pytest.mark.parametrize("rank", [3, 19])
def test_nmf_transforms_by_non_negative_least_squares(device, rank):
    x, _ = documents(70, 50, topics=rank)
    model = NMF(rank, tol=1e-2, device=device).fit(x)
    expected = [scipy.optimize.nnls(model.components_.T, row)[0] for row in x]
    np.testing.assert_allclose(model.transform(x), expected, atol=2e-3)
    assert -model.score(x) == pytest.approx(
        np.linalg.norm(x - expected @ model.components_) / np.linalg.norm(x)
    )


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("kind", "settings"), [(NMF, {}), (NMF, {"init": "nndsvda"}), (MiniBatchNMF, {"batch_size": 50})]
)
def test_nmf_fits_as_well_as_scikit_learn(device, form, kind, settings):
    x, _ = documents()
    model = kind(3, device=device, **settings).fit(form(x).astype(np.float32))
    best = decomposition.NMF(3, tol=1e-6, max_iter=2000).fit(x).reconstruction_err_
    assert model.components_.min() >= 0
    assert np.linalg.norm(x - model.transform(x) @ model.components_) < 1.002 * best
    assert model.reconstruction_err_ == pytest.approx(best, rel=0.02)


def test_nmf_has_scikit_learns_penalties(device):
    x, _ = documents(100)
    settings = {"alpha_W": 0.1, "alpha_H": 0.02, "l1_ratio": 0.5, "tol": 1e-9, "max_iter": 3000}
    products = [
        model.fit_transform(x) @ model.components_
        for model in (NMF(3, device=device, **settings), decomposition.NMF(3, **settings))
    ]
    np.testing.assert_allclose(*products, atol=0.01)


@pytest.mark.parametrize(("topics", "dtype"), [(3, np.float64), (21, np.float32), (270, np.float32)])
def test_lda_infers_and_scores_as_scikit_learn_does(device, topics, dtype):
    x, _ = documents(24, 600, length=60)
    # An empty document, and one so long that a GPU gives it a whole block.
    x[0], x[1] = 0, 1
    settings = {
        "doc_topic_prior": 0.7,
        "topic_word_prior": 0.5,
        "mean_change_tol": 1e-7,
        "max_doc_update_iter": 30,
    }
    theirs = decomposition.LatentDirichletAllocation(topics, max_iter=2, random_state=0, **settings).fit(x)
    ours = LatentDirichletAllocation(topics, max_iter=1, device=device, **settings).fit(x[:2])
    ours.components_ = theirs.components_
    np.testing.assert_allclose(ours.transform(x.astype(dtype)), theirs.transform(x), atol=1e-4)
    assert ours.score(x.astype(dtype)) == pytest.approx(theirs.score(x), rel=1e-4)
    assert ours.perplexity(x.astype(dtype)) == pytest.approx(theirs.perplexity(x), rel=1e-2)


@pytest.mark.parametrize("settings", [{}, {"learning_method": "online", "batch_size": 20, "max_iter": 4}])
@pytest.mark.parametrize("words", [40, 2000])
def test_lda_finds_the_topics(device, settings, words):
    x, truth = documents(words=words)
    found = (
        LatentDirichletAllocation(3, device=device, **settings)
        .fit_transform(scipy.sparse.csr_array(x))
        .argmax(1)
    )
    assert np.histogram2d(found, truth, 3)[0].max(1).sum() > 0.9 * len(x)


@pytest.mark.parametrize("kind", [NMF, LatentDirichletAllocation])
@pytest.mark.parametrize("form", FORMS)
def test_negative_data_is_refused_by_its_place(kind, form):
    x = np.ones((5, 4))
    x[3, 2] = -2
    with pytest.raises(am.BadData, match="-2 in row 3, column 2"):
        kind(2).fit(form(x))


@pytest.mark.parametrize("cols", [131, 200])
def test_pca_of_many_rows_keeps_the_digits_of_float32_in_columns_of_any_size(device, cols):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(17_001, cols))
    x = ((x + 3 * x[:, :1] + 50) * np.logspace(6, 4, cols)).astype(np.float32)
    expected = np.linalg.eigvalsh(np.cov(x.T, dtype=float))[::-1]
    np.testing.assert_allclose(PCA(device=device).fit(x).explained_variance_, expected, rtol=3e-5)


@pytest.mark.parametrize(("cols", "count", "place"), [(4, 4, 0), (4, 3, 3), (40, 5, 17), (200, 200, 1)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_column_in_far_larger_units_hides_no_component(device, cols, count, place, dtype):
    x = np.random.default_rng(0).normal(size=(500, cols))
    x[:, place] *= 1e9
    x = x.astype(dtype)
    expected = np.linalg.svd(np.roll(x - x.mean(0, float), -place, 1), compute_uv=False)[:count]
    model = PCA(count, whiten=True, svd_solver="full", device=device).fit(x)
    np.testing.assert_allclose(model.singular_values_, expected, rtol=1e-5)
    np.testing.assert_allclose(model.transform(x).std(0, ddof=1), 1, rtol=1e-3)


@pytest.mark.filterwarnings("error")
def test_exact_pca_of_few_wide_rows_converges_on_a_flat_spectrum(device):
    x = np.random.default_rng(0).normal(size=(30, 5000))
    expected = np.linalg.svd(x - x.mean(0), compute_uv=False)[:5]
    np.testing.assert_allclose(PCA(5, svd_solver="full", device=device).fit(x).singular_values_, expected)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("dtype", "size"), [(np.float32, 1e-25), (np.float64, 1e-170)])
def test_data_whose_squares_vanish_is_refused(form, dtype, size):
    with pytest.raises(am.BadData, match="scale it up"):
        PCA(2).fit(form((graded(30, 7) * size).astype(dtype)))


@pytest.mark.parametrize("kind", [PCA, TruncatedSVD])
@pytest.mark.parametrize("giants", ["columns", "offset"])
def test_passes_find_the_directions_beside_far_larger_ones(device, kind, giants):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 1000)) * 0.96 ** np.arange(1000)
    if giants == "columns":
        x = np.c_[rng.normal(1.7e9, 1e7, 200), rng.integers(2000, 2025, 200), x]
    x = (x + 1000 * (giants == "offset")).astype(np.float32)
    expected = np.linalg.svd(x - x.mean(0, float) * (kind is PCA), compute_uv=False)[:6]
    np.testing.assert_allclose(kind(6, device=device).fit(x).singular_values_, expected, rtol=1e-3)
