"""scikit-learn's conventions, without scikit-learn."""

import copy
import inspect
import pickle
import sys
from functools import cache
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np

from anymat._core import Error, InvalidArgument, WrongType

RandomState = int | np.random.RandomState | np.random.Generator | None
PICKLE_VERSION = 1


class NotFittedError(Error, ValueError, AttributeError):
    """A model was used before it was fitted."""

    def __reduce__(self) -> tuple[Any, ...]:
        # The subclass for scikit-learn has no name to be found by.
        return NotFittedError, self.args


@cache
def _error_for_sklearn() -> type[NotFittedError]:
    return type("NotFittedError", (NotFittedError, sys.modules["sklearn.exceptions"].NotFittedError), {})


class Estimator:
    """The constructor of a subclass keeps each argument unchanged, in an attribute of the same name."""

    # An attribute that a fit leaves.
    _fitted_sign: ClassVar[str] = "n_features_in_"
    n_features_in_: int

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, by name."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        """Changes the constructor's arguments, for the next fit."""
        known = self.get_params()
        if unknown := sorted(params.keys() - known.keys()):
            raise InvalidArgument(
                f"{type(self).__name__} has no parameter {unknown[0]}; it has {', '.join(known)}"
            )
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        changed = (
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if repr(value) != repr(defaults[name].default)
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def _number(self, name: str, kind: type[int | float], *, optional: bool = True, bits: int = 64) -> Any:
        """That parameter as a `kind`. The engine holds an int in so many bits."""
        value: Any = getattr(self, name)
        if value is None and optional:
            return None
        subject = f"{type(self).__name__}: {name}"
        if isinstance(value, bool) or not isinstance(value, Integral if kind is int else Real):
            wanted = ("an integer" if kind is int else "a number") + (" or None" if optional else "")
            raise WrongType(f"{subject} must be {wanted}, not {value!r}")
        number = int(value) if isinstance(value, Integral) and kind is int else float(value)
        if kind is int and abs(number) >= 2 ** (bits - 1):
            raise InvalidArgument(f"{subject} must be from 1 to 2**{bits - 1} - 1, not {number}")
        return number

    def _flag(self, name: str) -> bool:
        value = getattr(self, name)
        if not isinstance(value, Integral | np.bool_):
            raise WrongType(f"{type(self).__name__}: {name} must be True or False, not {value!r}")
        return bool(value)

    def _check_fitted(self) -> None:
        if not hasattr(self, self._fitted_sign):
            error = _error_for_sklearn() if "sklearn.exceptions" in sys.modules else NotFittedError
            raise error(f"this {type(self).__name__} is not fitted yet; call fit first")

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self) | {"_pickle_version": PICKLE_VERSION}
        try:
            pickle.dumps(state.get("comm"))
        except (TypeError, ValueError):
            # Only MPI's predefined communicators mean anything in another process.
            state["comm"] = None
        return state

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Unlike a pickle, a copy keeps any communicator."""
        twin = memo[id(self)] = self.__copy__()
        vars(twin).update(
            {name: copy.deepcopy(value, memo) for name, value in vars(self).items() if name != "comm"}
        )
        return twin

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A parameter that is newer than the pickle has its default.
        parameters = inspect.signature(type(self)).parameters
        vars(self).update({name: parameter.default for name, parameter in parameters.items()} | state)
        if (version := vars(self).pop("_pickle_version", PICKLE_VERSION)) != PICKLE_VERSION:
            raise Error(f"this pickle has version {version}, and anymat reads {PICKLE_VERSION}; upgrade it")


def to_seed(random_state: RandomState) -> int:
    """A number is the seed itself. Otherwise one is drawn, with None from fresh entropy."""
    if isinstance(random_state, int | np.integer):
        if not 0 <= random_state < 2**64:
            raise InvalidArgument(f"random_state must be from 0 to 2**64 - 1, not {random_state}")
        return int(random_state)
    if not isinstance(random_state, np.random.RandomState | np.random.Generator | None):
        raise WrongType(f"random_state must be an integer, a NumPy generator or None, not {random_state!r}")
    return int.from_bytes((random_state or np.random.default_rng()).bytes(8))
