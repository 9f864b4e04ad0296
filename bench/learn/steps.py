"""An iteration of each learner on data that is on the device, beside PyTorch and flash-kmeans."""

import functools
import importlib
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

import anymat as am
from anymat import learn
from bench import floor, peers
from bench.learn import corpora
from bench.options import Options
from bench.table import Cell, Column, Table
from bench.timing import median_seconds

CAPTION = """Learners in float32: ms an iteration, or for svd and pca a fit. The CPU gets a twentieth of the
rows. k-means: a whole fit of 20, over 20. Others: what further iterations add to a fit. host: a whole fit
from host memory, over its iterations. floor: the data read once, or its products at the best dense rate."""
COLUMNS = [
    Column("case", width=12),
    Column("device", width=6),
    *(Column(name, ".3f", 9) for name in ("anymat", "host", "torch", "graph", "flash", "floor")),
    Column("speedup", ".2f"),
]


@dataclass(frozen=True)
class Work:
    model: Callable[[int], Any]
    data: tuple[Any, ...]
    # The function in torch_learners, and its arguments after the data.
    peer: tuple[Any, ...]
    flops: float
    iterations: int
    # Those of a shorter fit, whose time is taken off.
    fewer: int = 0


def all_work(options: Options, shrink: int, device: str) -> Iterator[tuple[str, Work]]:
    def model(kind: type, *count: int, **settings: Any) -> Callable[[int], Any]:
        knob = "n_iter" if kind is learn.TruncatedSVD else "max_iter"
        return lambda iterations: kind(*count, device=device, **settings, **{knob: iterations})

    def points(width: int) -> am.Matrix:
        return am.asarray(corpora.blobs(1_000_000 // shrink, width), device="cpu")

    def kmeans(k: int) -> Work:
        x = points(128)
        return Work(
            model(learn.KMeans, k, init=np.array(x[:k]), tol=0), (x,), ("kmeans", k), 2 * x.size * k, 20
        )

    def logistic() -> Work:
        x = corpora.counts("tagged", shrink)
        truth = am.random.default_rng(0).standard_normal((x.shape[1], 100), dtype=am.float32, device="cpu")
        fit = model(learn.LogisticRegression, solver="adagrad", batch_size=10_000)
        return Work(fit, (x, (x @ truth > 0).astype(am.float32)), ("logistic", 10_000), 400 * x.nnz, 22, 2)

    def on_corpus(fit: Callable[[int], Any], peer: tuple[Any, ...], products: int, *iterations: int) -> Work:
        x = corpora.counts("corpus", shrink)
        return Work(fit, (x,), peer, 2 * 256 * products * x.nnz, *iterations)

    def als() -> Work:
        x = corpora.counts("plays", shrink)
        return Work(model(learn.ALS, 128, implicit=True), (x,), ("als", 128, 3), 32 * 128 * x.nnz, 5, 1)

    def pca() -> Work:
        x = points(512)
        return Work(lambda _: learn.PCA(device=device), (x,), ("pca",), 512 * x.size, 1)

    topics = model(
        learn.LatentDirichletAllocation,
        256,
        learning_method="online",
        batch_size=10_000,
        max_doc_update_iter=5,
        mean_change_tol=0,
    )
    makers: dict[str, Callable[[], Work]] = {
        "kmeans256": lambda: kmeans(256),
        "kmeans4096": lambda: kmeans(4096),
        "logistic": logistic,
        "nmf": lambda: on_corpus(model(learn.NMF, 256, tol=0), ("nmf", 256), 2, 12, 2),
        "lda": lambda: on_corpus(topics, ("lda", 256, 10_000, 5), 12, 5, 1),
        "svd": lambda: on_corpus(lambda _: model(learn.TruncatedSVD, 256)(4), ("svd", 256, 4), 10, 1),
        "pca": pca,
        "als": als,
    }
    yield from ((name, make()) for name, make in makers.items() if options.selects(name))


def fit_seconds(work: Work, data: list[Any], iterations: int) -> float:
    def fit() -> None:
        model = work.model(iterations).fit(*data)
        if iterations > 1 and model.n_iter_ != iterations:
            raise am.Error(f"the fit ended after {model.n_iter_} of {iterations} iterations")

    return median_seconds(fit, repeats=3)


def peer_ms(work: Work, data: list[Any], device: str, has_flash: bool) -> dict[str, float]:
    from bench.torch_steps import graphed, waiting

    learners = importlib.import_module("bench.learn.torch_learners")
    name, *arguments = work.peer
    steps = {"torch": getattr(learners, name)(*data, *arguments)}
    if device == "cuda" and name in ("logistic", "nmf"):
        steps["graph"] = graphed(steps["torch"])
    if has_flash and name == "kmeans":
        steps["flash"] = learners.flash_kmeans(*data, *arguments, work.iterations)
    seconds = functools.partial(median_seconds, repeats=3)
    return {
        key: 1e3 * seconds(waiting(step, device)) / (work.iterations if key == "flash" else 1)
        for key, step in steps.items()
    }


def measure_steps(options: Options) -> Table:
    table = Table(CAPTION, COLUMNS)
    for device in options.devices:
        has_torch = peers.torch_runs_on(device, options, table)
        has_flash = device == "cuda" and peers.available("flash_kmeans", options, table)
        for name, work in all_work(options, 20 if device == "cpu" else 1, device):
            with table.attempt(f"{name} on {device}", am.Error), warnings.catch_warnings(action="ignore"):
                data = [part.to(device) for part in work.data]
                seconds = fit_seconds(work, data, work.iterations) - (
                    work.fewer and fit_seconds(work, data, work.fewer)
                )
                own = 1e3 * seconds / (work.iterations - work.fewer)
                row: dict[str, Cell] = {"case": name, "device": device, "anymat": own}
                if device != "cpu":
                    row["host"] = 1e3 * fit_seconds(work, list(work.data), work.iterations) / work.iterations
                if device == "cpu" or has_torch:
                    rates, x = floor.cpu_rates() if device == "cpu" else floor.gpu_rates(), work.data[0]
                    row["floor"] = 1e3 * rates.floor_seconds(
                        work.flops, x.nbytes if isinstance(x, am.Matrix) else 8 * x.nnz
                    )
                if has_torch:
                    theirs = peer_ms(work, data, device, has_flash)
                    row |= theirs | {"speedup": min(theirs.values()) / own}
                table.add(**row)
    return table
