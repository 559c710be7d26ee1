"""BudgetKernelPerceptron: rows of a table, learnt one at a time in a fixed amount of memory."""

import warnings
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from echomote.engine.kernel import label_positions, perceptron_scores, row_inputs, teach_perceptron
from echomote.errors import EchomoteWarning, InputError
from echomote.estimators.base import ModelEstimator, label_notes, seed_of
from echomote.estimators.inputs import encode_labels
from echomote.model import Array, Decision, Model, Signal, changed
from echomote.model.kernel import MAX_LABELS, MAX_VECTORS, Grid, Perceptron
from echomote.model.limits import MAX_SAMPLE
from echomote.training.perceptron.choice import RULES, Request, choose_design
from echomote.training.perceptron.design import FEW_ROWS, empty_perceptron, find_ranges


class BudgetKernelPerceptron(ClassifierMixin, ModelEstimator):  # type: ignore[misc]
    """An online kernel classifier that a microcontroller can go on training, with the same result.

    `X` is (rows, attributes). Each attribute is scaled to its range, and values outside that saturate.
    Settings left open are chosen on the rows given to `fit`, or to the first `partial_fit`.

    Parameters
    ----------
    budget : int, optional
        The most vectors, or grid centres, to hold.
    model_bytes : int, optional
        The most memory for them. With neither budget, the model grows with its mistakes.
    rule : "auto", "random", "pull" or "grid"
        "random" stores each mistaken row, in place of a random vector once the budget is spent. "pull" then
        moves vectors instead. "grid" learns the weights of fixed centres, for up to 4 attributes.
    precision : "int" or "float"
    bits : int, optional
        For each attribute of an integer model, from 1 to 8.
    kernel_width : float, optional
        The kernel is exp(-distance^2 / kernel_width), with every attribute's range scaled to 1.
    input_range : (low, high), optional
        Two numbers, or two arrays with a number an attribute. By default the range of the first rows,
        leaving out the outer 0.4% at each end.
    drift : bool
        Keeps the learning step large, so that the model follows classes that move.
    shuffle : bool
        Whether `fit` shuffles the rows. `partial_fit` never does.
    random_state : int, RandomState or None

    Attributes
    ----------
    classes_ : the labels, sorted.
    rule_, bits_, kernel_width_ : as given or chosen; `bits_` is None for float.
    n_vectors_ : the vectors held, or the grid's centres.
    model_bytes_ : the memory for them on a chip.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> X, y = make_moons(1000, noise=0.1, random_state=0)
    >>> BudgetKernelPerceptron(model_bytes=70).fit(X[:800], y[:800]).score(X[800:], y[800:]) > 0.97
    True
    """

    def __init__(
        self,
        *,
        budget: int | None = None,
        model_bytes: int | None = None,
        rule: str = "auto",
        precision: str = "int",
        bits: int | None = None,
        kernel_width: float | None = None,
        input_range: tuple[Any, Any] | None = None,
        drift: bool = False,
        shuffle: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.budget = budget
        self.model_bytes = model_bytes
        self.rule = rule
        self.precision = precision
        self.bits = bits
        self.kernel_width = kernel_width
        self.input_range = input_range
        self.drift = drift
        self.shuffle = shuffle
        self.random_state = random_state

    def fit(self, X: Any, y: Any, *, channels: Sequence[str] | None = None) -> Self:
        """Starts empty and learns every row once. `channels` names the attributes."""
        rows, labels = self._table(X, y, reset=True)
        classes, positions = encode_labels(labels, len(rows))
        random = np.random.default_rng(seed_of(self.random_state))
        order = random.permutation(len(rows)) if self.shuffle else slice(None)
        model = self._empty_model(rows, positions, classes, channels, random)
        return self._learn(model, rows[order], positions[order], label_notes(classes))

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Learns more rows, in order, exactly as the exported C would.

        On the first call, `classes` lists every label that will ever occur; by default those in `y`.
        """
        if hasattr(self, "model_"):
            if classes is not None and not np.array_equal(np.unique(classes), self.classes_):
                raise InputError(f"classes must stay as it was on the first call: {self.classes_.tolist()}.")
            return self._learn(self.model_, *self._lessons(X, y), self.notes_)
        rows, labels = self._table(X, y, reset=True)
        if classes is None and len(set(labels.tolist())) < 2:
            raise InputError("the first rows show only one class. Pass classes=[...] with every label.")
        declared = labels if classes is None else classes
        known = encode_labels(declared, len(declared))[0]
        positions = label_positions(known.tolist(), labels)
        if len(rows) < FEW_ROWS and self.input_range is None:
            message = (
                f"the attributes' ranges come from only {len(rows)} row(s), and later values outside them "
                f"saturate. Pass input_range=(low, high), or start with {FEW_ROWS} rows or more."
            )
            warnings.warn(message, EchomoteWarning, stacklevel=2)
        model = self._empty_model(
            rows, positions, known, None, np.random.default_rng(seed_of(self.random_state))
        )
        return self._learn(model, rows, positions, label_notes(known))

    def predict(self, X: Any) -> Array:
        best = self.scores(X).argmax(axis=1)
        return self.classes_[best]

    def scores(self, X: Any) -> Array:
        """(rows, classes): the scores of the exported C, int32 or float32."""
        check_is_fitted(self, "model_")
        rows = self._rows(X, reset=False)
        return perceptron_scores(self._perceptron, row_inputs(self.model_, rows))

    def decision_function(self, X: Any) -> Array:
        """The scores as floats: (rows, classes), or for two classes (rows,) in favour of the second."""
        scores = self.scores(X).astype(np.float64)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    @property
    def _perceptron(self) -> Perceptron:
        return _perceptron_of(self.model_)

    def _rows(self, X: Any, reset: bool) -> Array:
        for name, kind in getattr(X, "dtypes", {}).items():
            if getattr(kind, "kind", "O") not in "biuf" and any(isinstance(cell, str) for cell in X[name]):
                raise InputError(f"the column {name!r} holds text. Drop it, or encode it as numbers.")
        rows = validate_data(self, X, reset=reset, dtype=[np.float64, np.float32], ensure_all_finite=False)
        if not (usable := np.isfinite(rows)).all():
            row, column = np.argwhere(~usable)[0]
            raise InputError(
                f"row {row}, column {column} is NaN or infinity. Fill it in, or leave the row out."
            )
        return np.clip(rows, -MAX_SAMPLE, MAX_SAMPLE)

    def _table(self, X: Any, y: Any, reset: bool) -> tuple[Array, Array]:
        if y is None:
            raise InputError("fitting requires y to be passed, but the target y is None.")
        if isinstance(y, list | tuple) and len({isinstance(label, str) for label in y}) > 1:
            y = np.array(y, object)  # NumPy would turn the numbers into text
        rows, labels = self._rows(X, reset), column_or_1d(y, warn=True)
        if len(labels) != len(rows):
            raise InputError(f"there are {len(rows)} rows but {len(labels)} labels.")
        return rows, labels

    def _lessons(self, X: Any, y: Any) -> tuple[Array, Array]:
        """More rows for a fitted model, and their classes' positions."""
        rows, labels = self._table(X, y, reset=False)
        return rows, label_positions(self.classes_.tolist(), labels)

    def _empty_model(
        self,
        rows: Array,
        labels: Array,
        classes: Array,
        channels: Sequence[str] | None,
        random: np.random.Generator,
    ) -> Model:
        request = self._request(rows.shape[1], len(classes))
        ranges = find_ranges(rows, self._given_range(rows.shape[1]), request.integer)
        names = channels if channels is not None else getattr(self, "feature_names_in_", None)
        names = [f"x{index}" for index in range(rows.shape[1])] if names is None else names
        if len(names) != rows.shape[1]:
            raise InputError(f"there are {rows.shape[1]} attributes but {len(names)} channel names.")
        signal = Signal(tuple(map(str, names)), ranges.counts)
        inputs = ranges.counts.of(rows) if ranges.counts else rows
        seed = int(random.integers(1, 1 << 16))
        design = choose_design(request, ranges, inputs, labels, random, shuffle=self.shuffle)
        perceptron = empty_perceptron(design, ranges, len(classes), drift=self.drift, seed=seed)
        return Model(signal, None, perceptron, Decision(tuple(classes.tolist())))

    def _request(self, attributes: int, classes: int) -> Request:
        if self.rule not in ("auto", *RULES):
            raise InputError(
                f"the rule must be auto, {', '.join(RULES[:-1])} or {RULES[-1]}, not {self.rule!r}."
            )
        if self.precision not in ("int", "float"):
            raise InputError(f"precision must be 'int' or 'float', not {self.precision!r}.")
        if self.precision == "float" and self.bits is not None:
            raise InputError("bits is a setting of integer models. Leave it out, or use precision 'int'.")
        if not (self.kernel_width is None or (isinstance(self.kernel_width, Real) and self.kernel_width > 0)):
            raise InputError(f"kernel_width must be a number above zero, not {self.kernel_width!r}.")
        if classes > MAX_LABELS:
            raise InputError(f"there are {classes:,} classes; a perceptron takes at most {MAX_LABELS}.")
        return Request(
            attributes=attributes,
            classes=classes,
            rule=None if self.rule == "auto" else self.rule,
            integer=self.precision == "int",
            bits=_count("bits", self.bits, 8),
            width=None if self.kernel_width is None else float(self.kernel_width),
            vectors=_count("budget", self.budget, MAX_VECTORS - 1),
            model_bytes=_count("model_bytes", self.model_bytes, 1 << 30),
            drift=bool(self.drift),
        )

    def _given_range(self, attributes: int) -> tuple[Array, Array] | None:
        if self.input_range is None:
            return None
        try:
            low, high = (np.broadcast_to(np.asarray(end, float), attributes) for end in self.input_range)
        except (TypeError, ValueError):
            raise InputError(
                f"input_range must be (low, high): two numbers, or two arrays of {attributes}."
            ) from None
        if not ((low >= -MAX_SAMPLE) & (low < high) & (high <= MAX_SAMPLE)).all():
            raise InputError("input_range must be finite, with each low end below its high end.")
        return low, high

    def _learn(self, model: Model, rows: Array, labels: Array, notes: dict[str, Any]) -> Self:
        perceptron = teach_perceptron(_perceptron_of(model), row_inputs(model, rows), labels)[0]
        self._adopt(
            changed(model, readout=perceptron), notes | {"named_columns": hasattr(self, "feature_names_in_")}
        )
        return self

    def _adopt(self, model: Model, notes: dict[str, Any]) -> None:
        super()._adopt(model, notes)
        perceptron = self._perceptron
        memory = perceptron.memory
        self.n_features_in_ = perceptron.attributes
        if notes.get("named_columns"):
            self.feature_names_in_ = np.array(model.signal.channels, object)
        self.rule_, self.bits_, self.kernel_width_ = (
            perceptron.rule,
            perceptron.bits or None,
            perceptron.kernel.width,
        )
        self.n_vectors_ = len(memory.weights if isinstance(memory, Grid) else memory.owners)
        self.model_bytes_ = perceptron.model_bytes


def _perceptron_of(model: Model) -> Perceptron:
    assert isinstance(model.readout, Perceptron)
    return model.readout


def _count(name: str, value: Any, most: int) -> int | None:
    if value is None:
        return None
    if not (isinstance(value, Integral) and 1 <= int(value) <= most):
        raise InputError(f"{name} must be a whole number from 1 to {most:,}, not {value!r}.")
    return int(value)
