"""ESNAnomalyDetector: learns from normal recordings alone."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from echomote import compute
from echomote.compute.threads import serial_blas
from echomote.engine import teaching
from echomote.errors import InputError
from echomote.estimators import inputs
from echomote.estimators.base import seed_of
from echomote.estimators.pooled import PooledEstimator
from echomote.estimators.teaching import points_of, teachable_of
from echomote.model import Array, Model, changed
from echomote.model.teaching import USUAL_SCORE
from echomote.training.pooled.examples import Examples
from echomote.training.reservoir.settings import PerLayer, Settings
from echomote.training.rules import between
from echomote.training.teach.anomaly import fit_detector
from echomote.training.teach.fit import Teaching, blank_teachable


class ESNAnomalyDetector(OutlierMixin, PooledEstimator):  # type: ignore[misc]
    """An integer Echo State Network that tells recordings like its training data from all others.

    `X` is as for ESNClassifier, which also explains the reservoir's parameters, and `window`, `hop`, `trigger`
    and `smoothing`. A stream answers "normal", or `Answer.UNKNOWN` for an anomaly.

    Parameters
    ----------
    false_alarm_rate : float
        The share of new normal recordings that may be called anomalies.
    dimensions : int
        Of the points that recordings become, up to 64. More miss fewer anomalies, and take more flash.
    teach_prior : int
        How many recordings training counts as, when `partial_fit` or the chip goes on learning.

    Attributes
    ----------
    offset_ : `score_samples` under this is an anomaly.

    Examples
    --------
    >>> import echomote as em
    >>> data = em.load_japanese_vowels()
    >>> first, other = (data.subset(data.y == speaker).X for speaker in ("1", "4"))
    >>> em.ESNAnomalyDetector(false_alarm_rate=0.05).fit(first[1:]).predict([first[0], other[0]]).tolist()
    [1, -1]
    """

    def __init__(
        self,
        *,
        false_alarm_rate: float = 0.01,
        dimensions: int = 32,
        teach_prior: int = 8,
        topology: str = "bank",
        units: PerLayer[int] | None = None,
        spectral_radius: PerLayer[float] | None = 0.9,
        input_scaling: PerLayer[float] | None = None,
        leak_rate: PerLayer[float] | None = None,
        activation: PerLayer[str] | None = None,
        input_fan_in: PerLayer[int] | None = None,
        density: PerLayer[float] | None = None,
        jump: PerLayer[int] | None = None,
        jump_weight: PerLayer[float] = 0.5,
        ring_size: int | None = None,
        rates: int | None = None,
        differences: bool = True,
        frame: int | None = None,
        pooling: str | Sequence[str] | None = None,
        segments: int = 3,
        washout: int = 0,
        max_steps: int | None = None,
        state_bits: int | None = None,
        window: int | None = None,
        hop: int | None = None,
        trigger: bool | float = False,
        smoothing: int = 1,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.false_alarm_rate = false_alarm_rate
        self.dimensions = dimensions
        self.teach_prior = teach_prior
        self.topology = topology
        self.units = units
        self.spectral_radius = spectral_radius
        self.input_scaling = input_scaling
        self.leak_rate = leak_rate
        self.activation = activation
        self.input_fan_in = input_fan_in
        self.density = density
        self.jump = jump
        self.jump_weight = jump_weight
        self.ring_size = ring_size
        self.rates = rates
        self.differences = differences
        self.frame = frame
        self.pooling = pooling
        self.segments = segments
        self.washout = washout
        self.max_steps = max_steps
        self.state_bits = state_bits
        self.window = window
        self.hop = hop
        self.trigger = trigger
        self.smoothing = smoothing
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        groups: Any = None,
        channels: Sequence[str] | None = None,
        sample_rate: float | None = None,
    ) -> Self:
        """Every recording counts as normal, and `y` is ignored.

        Give related recordings, such as overlapping windows, one of `groups`; or else false alarms will be more
        common than asked for.
        """
        return self._fit(*self._examples(X, y, groups, channels, sample_rate))

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Goes on learning what is normal, bit for bit as NAME_teach does. Before any `fit`, it fits."""
        if not hasattr(self, "model_"):
            return self.fit(X)
        self._adopt(self._taught(X, y)[0], self.notes_)
        return self

    def relearn(self) -> Self:
        """Makes training count for nothing: normal, and how much it varies, then come from `partial_fit` alone."""
        self._adopt(changed(self.model_, readout=teaching.relearning(teachable_of(self))), self.notes_)
        return self

    def forget(self) -> Self:
        """Returns to what `fit` learnt."""
        self._adopt(changed(self.model_, readout=teaching.untaught(teachable_of(self))), self.notes_)
        return self

    def score_samples(self, X: Any) -> Array:
        """Lower is more anomalous: minus the squared distance from normal, where normal data averages -1."""
        return self.scores(X)[:, 0] / USUAL_SCORE

    def decision_function(self, X: Any) -> Array:
        """Negative for an anomaly."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Array:
        """1 for normal and -1 for an anomaly."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def _examples(
        self, X: Any, y: Any, groups: Any, channels: Sequence[str] | None, sample_rate: float | None
    ) -> tuple[Examples, dict[str, Any]]:
        recordings, is_table = inputs.as_recordings(X)
        count = len(recordings)
        if groups is not None and len(groups) != count:
            raise InputError(f"there are {count} recordings but {len(groups)} groups.")
        groups = None if groups is None else np.asarray(groups)
        examples = Examples(
            recordings, np.zeros(count, int), ("normal",), np.ones(count), groups, channels, sample_rate
        )
        return examples, {"table_width": len(recordings[0]) if is_table else None}

    def _settings(self) -> Settings:
        return self._reservoir_settings(integer=True)

    def _teaching(self) -> Teaching:
        between(1e-6, 0.5).check("false_alarm_rate", self.false_alarm_rate)
        return Teaching.of({**vars(self), "teachable": 1})

    def _fit(self, examples: Examples, notes: dict[str, Any]) -> Self:
        threads = compute.thread_count(self.n_jobs)
        with serial_blas():
            model = fit_detector(
                examples, self._settings(), self._teaching(), seed_of(self.random_state), threads
            )
        self._adopt(self._with_stream(model, examples), notes)
        self._warn_if_cut(examples.statistics.longest)
        return self

    def _blank(self, examples: Examples) -> Model:
        model = blank_teachable(examples, self._settings(), self._teaching(), seed_of(self.random_state))
        return self._with_stream(model, examples)

    def _adopt(self, model: Model, notes: dict[str, Any]) -> None:
        super()._adopt(model, notes)
        if model.decision is None or model.decision.floor is None or not teachable_of(self).detects:
            raise InputError("the model is no anomaly detector.")
        self.offset_ = model.decision.floor / USUAL_SCORE

    def _taught(self, X: Any, y: Any) -> tuple[Model, Array]:
        points = points_of(self, X)
        positions = np.zeros(len(points), int)
        return changed(self.model_, readout=teaching.teach(teachable_of(self), points, positions)), positions
