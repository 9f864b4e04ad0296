"""Linear models."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from anymat._core import BadData, InvalidArgument, log
from anymat._estimator import RandomState
from anymat._ranks import Ranks
from anymat.learn._inputs import names_files, to_floats, to_host
from anymat.learn._labels import from_names, to_codes, to_label_table, to_labels, to_names
from anymat.learn._learner import PREDICTIONS, PROBABILITIES, SCORES, Learner, Record, Use

# These find the same optimum in scikit-learn.
EXACT_SOLVERS = ("auto", "liblinear", "newton-cg", "newton-cd", "newton-cholesky", "sag", "saga")
PENALTIES: dict[object, Record] = {
    "l1": {"l1_ratio": 1.0},
    "l2": {"l1_ratio": 0.0},
    "elasticnet": {},
    None: {"C": np.inf},
}
ClassWeight = Mapping[Any, float] | str | None


class LinearModel(Learner):
    """The `solver` lbfgs finds the optimum; adagrad, sgd, adadelta, rmsprop, adam and adamax come near."""

    _rows = ("intercept_",)

    coef_: NDArray[np.floating[Any]]
    intercept_: Any

    def _translate(self, options: Record) -> None:
        if options["solver"] in EXACT_SOLVERS:
            options["solver"] = "lbfgs"

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, **settings: Any) -> Self:
        """Fits the model afresh. Where X names files, y may name the labels' column or files.

        Settings:
            validation: (X, y) or files to score during the fit, which leaves its scores in held_out_.
            holdout: Or the share of rows to score and leave out of the fit.
            checkpoint, checkpoint_seconds: A file that the same call resumes from, and its interval.
        """
        return self._fit(X, y, sample_weight, **settings)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class Classifier(LinearModel):
    """y has any labels, or for many labels at once is samples x labels of 0 and 1."""

    class_weight: ClassWeight
    classes_: NDArray[Any]

    def _translate(self, options: Record) -> None:
        super()._translate(options)
        if options["penalty"] not in PENALTIES:
            raise InvalidArgument(f"penalty must be one of {list(PENALTIES)}, not {options['penalty']!r}")
        options.update(PENALTIES[options["penalty"]])

    def _absorb(self, record: Record) -> None:
        super()._absorb(record)
        self.classes_ = from_names(record["data.classes"], record.get("_python.classes"))

    def _record(self) -> Record:
        record = super()._record()
        classes = np.asarray(self.classes_)
        if not np.array_equal(classes, from_names(record["data.classes"], record.get("_python.classes"))):
            record.update(self._describe(to_labels(classes, self._kind), record["data.many_labels"]))
        return record

    def _targets(
        self, y: Any, weights: Any, record: Record, ranks: Ranks | None, use: Use
    ) -> tuple[Any, Any]:
        if y is None:
            return None, weights
        table = to_label_table(y)
        labels: Any = to_labels(y, self._kind) if table is None else table
        if "data.classes" not in record:
            classes = np.arange(labels.shape[1]) if labels.ndim == 2 else np.unique(labels)
            if ranks:
                classes = np.unique(
                    np.concatenate([part for part in ranks.gather(classes) if len(part)] or [classes])
                )
            record.update(self._describe(classes, labels.ndim == 2))
        if record["data.many_labels"] != (labels.ndim == 2):
            raise InvalidArgument(
                f"y has shape {labels.shape}, unlike the labels that the model was fitted to"
            )
        if labels.ndim == 2 or not record["data.classes"]:
            if self.class_weight is not None:
                raise InvalidArgument("class_weight needs one label a sample")
            return labels.astype(np.float32, copy=False) if isinstance(
                labels, np.ndarray
            ) else labels, weights
        classes = from_names(record["data.classes"], record.get("_python.classes"))
        codes = to_codes(labels, classes)
        if use == "score":
            return codes[:, None], weights
        if codes.min(initial=0) < 0:
            raise BadData(
                f"y has the label {labels[codes.argmin()]!r}; give all classes to the first partial_fit"
            )
        return codes[:, None], self._weigh(classes, codes, weights, ranks)

    @staticmethod
    def _describe(classes: NDArray[Any], is_many: bool) -> Record:
        return {
            "data.classes": to_names(classes),
            "data.many_labels": is_many,
            "_python.classes": classes.dtype.str,
        }

    def _weigh(
        self, classes: NDArray[Any], codes: NDArray[np.int32], weights: Any, ranks: Ranks | None
    ) -> Any:
        if self.class_weight is None:
            return weights
        own = np.ones(len(codes)) if weights is None else weights[:, 0]
        if isinstance(self.class_weight, Mapping):
            if unknown := self.class_weight.keys() - set(classes.tolist()):
                raise InvalidArgument(f"class_weight names {unknown.pop()!r}, which is not a class")
            factors = np.array([self.class_weight.get(label, 1.0) for label in classes.tolist()])
        elif self.class_weight == "balanced":
            totals = np.bincount(codes, own, len(classes))
            totals = np.sum(ranks.gather(totals), axis=0) if ranks else totals
            factors = totals.mean() / np.where(totals > 0, totals, 1)
        else:
            raise InvalidArgument(
                f"class_weight must be a dict, 'balanced' or None, not {self.class_weight!r}"
            )
        return (own * factors[codes])[:, None]

    def _fit(self, X: Any, y: Any, weights: Any, **settings: Any) -> Self:
        if names_files(X) and self.class_weight is not None:
            raise InvalidArgument("class_weight needs the data in memory; see anymat.io.read")
        return super()._fit(X, y, weights, **settings)

    def partial_fit(
        self, X: Any, y: Any = None, classes: ArrayLike | None = None, sample_weight: Any = None
    ) -> Self:
        """One stochastic pass over further data. The first call needs `classes`, unless y has all."""
        known = None
        if classes is not None and np.shape(y)[1:] in ((), (1,)):
            known = self._describe(np.unique(to_labels(np.ravel(classes), self._kind)), False)
        return self._fit(X, y, sample_weight, partial=True, known=known)

    def decision_function(self, X: Any) -> Any:
        """The score of each class, or with two of the second."""
        scores = self._apply(SCORES, X)
        return scores.reshape(-1) if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> NDArray[Any]:
        """The label of each sample, or with many labels a table of 0 and 1."""
        codes = to_host(self._apply(PREDICTIONS, X))
        return codes.astype(np.int64) if self._fitted["data.many_labels"] else self.classes_[codes[:, 0]]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The accuracy."""
        return self.evaluate(X, y, sample_weight)["accuracy"]

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags

        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags(multi_label=True)
        return tags


class LogisticRegression(Classifier):
    """Logistic regression: binary, multinomial, or for many labels at once. `C`, if given, is 1 / `alpha`."""

    _kind = "LogisticRegression"
    _fixed = ("warm_start",)

    def __init__(
        self,
        penalty: str | None = "elasticnet",
        *,
        alpha: float = 1.0,
        C: float | None = None,
        l1_ratio: float = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        class_weight: ClassWeight = None,
        random_state: RandomState = 0,
        solver: str = "lbfgs",
        max_iter: int | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        learning_rate: float | None = None,
        batch_size: int | None = None,
        device: str | None = None,
        comm: Any = None,
    ) -> None:
        self._keep(locals())

    def predict_proba(self, X: Any) -> Any:
        """Samples x classes."""
        return self._apply(PROBABILITIES, X)

    def predict_log_proba(self, X: Any) -> Any:
        """The logarithms of predict_proba."""
        probabilities = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return np.log(probabilities) if isinstance(probabilities, np.ndarray) else log(probabilities)


class LinearSVC(Classifier):
    """A linear support vector classifier, one class against the rest. The intercept bears no penalty."""

    _kind = "LinearSVC"
    _fixed = ("multi_class",)

    def __init__(
        self,
        penalty: str = "elasticnet",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        l1_ratio: float = 0.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        class_weight: ClassWeight = None,
        verbose: int = 0,
        random_state: RandomState = 0,
        max_iter: int | None = None,
        solver: str = "lbfgs",
        learning_rate: float | None = None,
        batch_size: int | None = None,
        device: str | None = None,
        comm: Any = None,
    ) -> None:
        self._keep(locals())


class LinearRegression(LinearModel):
    """Least squares, for one target or several. `alpha` adds a penalty, on the scale of Ridge's."""

    _kind = "LinearRegression"
    _fixed = ("positive",)

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
        alpha: float = 0.0,
        l1_ratio: float = 0.0,
        solver: str = "lbfgs",
        max_iter: int | None = None,
        learning_rate: float | None = None,
        batch_size: int | None = None,
        random_state: RandomState = 0,
        device: str | None = None,
        comm: Any = None,
    ) -> None:
        self._keep(locals())

    def _targets(
        self, y: Any, weights: Any, record: Record, ranks: Ranks | None, use: Use
    ) -> tuple[Any, Any]:
        if y is None:
            return None, weights
        values = to_floats(to_host(y), "y")
        if values.ndim not in (1, 2):
            raise InvalidArgument(f"y must be a vector or a table, but has shape {values.shape}")
        record.setdefault("_python.is_table", values.ndim == 2)
        return values if values.ndim == 2 else values[:, None], weights

    def _absorb(self, record: Record) -> None:
        super()._absorb(record)
        if len(self.coef_) == 1 and not record.get("_python.is_table"):
            self.coef_, self.intercept_ = self.coef_[0], self.intercept_[0]

    def _plain(self, name: str, value: object) -> object:
        return super()._plain(name, np.atleast_2d(np.asarray(value)) if name == "coef_" else value)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """One pass of a stochastic solver over further data."""
        return self._fit(X, y, sample_weight, partial=True)

    def predict(self, X: Any) -> Any:
        """The targets of each sample."""
        values = self._apply(PREDICTIONS, X)
        return values.reshape(-1) if np.ndim(self.coef_) == 1 else values

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The share of the variance that is explained."""
        return self.evaluate(X, y, sample_weight)["r2"]

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags

        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        tags.target_tags.multi_output = True
        return tags
