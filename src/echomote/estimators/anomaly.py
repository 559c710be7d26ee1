"""ESNAnomalyDetector: learns from normal recordings alone."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from echomote import engine
from echomote.errors import InputError, warn_of
from echomote.estimators import inputs
from echomote.estimators.base import store_parameters
from echomote.estimators.frames import unstacked
from echomote.estimators.pooled import PooledEstimator
from echomote.model import Array, Model, changed
from echomote.model.means import USUAL_SCORE
from echomote.model.stream import Code
from echomote.model.teaching import Teachable
from echomote.training.job import Job
from echomote.training.pooled.examples import Examples
from echomote.training.reservoir.settings import PerLayer
from echomote.training.teach.anomaly import Detection


class ESNAnomalyDetector(OutlierMixin, PooledEstimator):  # type: ignore[misc]
    """An integer Echo State Network that tells recordings like its training data from all others.

    `X` is as for ESNClassifier, which also explains the reservoir's parameters, and `front_end`, `window`, `hop`,
    `trigger` and `smoothing`. A stream answers "normal", or `Answer.UNKNOWN` for an anomaly.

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

    task = "anomaly"
    _expects_strangers = True

    def __init__(
        self,
        *,
        false_alarm_rate: float = 0.01,
        dimensions: int = 32,
        teach_prior: int = 8,
        front_end: str | None = None,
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
        store_parameters(locals())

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
        return self.fit_job(self.prepare(X, groups=groups, channels=channels, sample_rate=sample_rate))

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Goes on learning what is normal, bit for bit as NAME_teach does. Before any `fit`, it fits."""
        if not hasattr(self, "model_"):
            return self.fit(X)
        return self.adopt(self._taught(X, y)[0])

    def relearn(self) -> Self:
        """Makes training count for nothing: normal, and how much it varies, then come from `partial_fit` alone."""
        readout: Any = self._teachable()
        return self.adopt(self.model_.with_readout(changed(readout, head=readout.head.relearning())))

    def forget(self) -> Self:
        """Returns to what `fit` learnt."""
        readout = self._teachable().without(None)
        return self.adopt(self.model_.with_readout(readout))

    def score_samples(self, X: Any) -> Array:
        """Lower is more anomalous: minus the squared distance from normal, where normal data averages -1."""
        return self.scores(X)[:, 0] / USUAL_SCORE

    def decision_function(self, X: Any) -> Array:
        """Negative for an anomaly."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Array:
        """1 for normal and -1 for an anomaly."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def prepare(self, X: Any, y: Any = None, **about: Any) -> Job:
        recordings, is_table = inputs.as_recordings(unstacked(X))
        count, recordings = len(recordings), inputs.to_learn_from(recordings, about)
        examples = Examples(recordings, np.zeros(count, int), ("normal",), np.ones(count), **about)
        warn_of(examples.faults)
        return Detection(examples, {"table_width": len(recordings[0]) if is_table else None})

    def adopt(self, model: Model, notes: Any = None) -> Self:
        if model.decision is None or model.decision.floor is None or not model.readout_as(Teachable).detects:
            raise InputError("the model is no anomaly detector.")
        self.offset_ = model.decision.floor / USUAL_SCORE
        return super().adopt(model, notes)

    def _event_labels(self, nothing: Any) -> tuple[dict[int, Any], Callable[[str], int | None]]:
        """Every label but those that it learnt as normal is an anomaly."""
        named = [] if nothing is None else np.ravel(nothing).tolist()
        normal = {"normal", *map(str, [*named, *self.notes_.get("normal", ())])}
        return {Code.UNKNOWN: "anomaly"}, lambda label: 0 if str(label) in normal else Code.UNKNOWN

    def _taught(self, X: Any, y: Any) -> tuple[Model, Array]:
        positions = np.zeros(len(features := self._features(X)), int)
        return self.model_.with_readout(self._teachable().taught(features, positions, engine)[0]), positions
