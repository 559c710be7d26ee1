"""ESNClassifier: one label a recording."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from echomote.compute.resources import using
from echomote.compute.scan import first_event
from echomote.engine.rest import is_log
from echomote.engine.stream import best_answers
from echomote.errors import warn, warn_of
from echomote.estimators import inputs
from echomote.estimators.base import label_notes, store_parameters
from echomote.estimators.frames import unstacked
from echomote.estimators.iterators import spill_recordings
from echomote.estimators.spotting import spotting
from echomote.estimators.teaching import TeachableEstimator
from echomote.model import Array, Model
from echomote.model.formats import POOLED_FRACTION
from echomote.model.stream import Code
from echomote.training.classify.job import Classification
from echomote.training.job import Job
from echomote.training.pooled.examples import Examples
from echomote.training.reservoir.settings import PerLayer


class ESNClassifier(ClassifierMixin, TransformerMixin, TeachableEstimator):  # type: ignore[misc]
    """An Echo State Network that gives each recording a label.

    `X` is a list of (time, channels) arrays of any lengths, or one (recordings, time, channels) array. A 2-D `X`
    holds one single-channel recording a row. The columns of a list of frames are matched by name, as are those of
    aeon's and sktime's nested and multi-index frames. Settings marked * also take a list, with a value a layer or ring.

    Parameters
    ----------
    front_end : "mel", "bands", "octaves", "none" or "auto", optional
        A spectral stage for sound and vibration, which makes the model an integer one; see docs/sound.md. `frame`,
        `washout` and `max_steps` then count spectra. By default `fit` uses none, and `ESNSearch` uses "auto".
    variation : bool, optional
        Behind a front end, also learn from copies at another loudness, time and pace, in noise. By default
        validation decides, but a model with a `trigger` always does.
    topology : "bank", "random", "crj" or "deep"
        Small rings at several rates; one sparse random layer; a cycle with jumps; or a chain of layers.
    units : int*, optional
        The total. By default 512 for a bank and 200 otherwise.
    spectral_radius : float* or None
        The recurrent weights are scaled to it. None leaves `cycle_weight` and `jump_weight` as given.
    input_scaling : float*, optional
        The deviation of a unit's drive from the standardised input; by default 0.7 in a bank, 0.5 otherwise,
        and 1 between layers.
    bias_scaling : float*
        Biases lie within plus and minus this.
    leak_rate : float*, optional
        By default a bank mixes 1, 1/2 and 1/4, and the others use 0.3.
    activation : "tanh" or "hardtanh"*, optional
        By default hardtanh for a bank, tanh otherwise.
    input_fan_in : int*, optional
        Inputs a unit. By default all the channels, and 8 units of the layer before.
    density : float*, optional
        The share of non-zero weights in a random layer; by default 10 a unit, and never below 1 a unit.
    jump, cycle_weight, jump_weight : int*, float*, float*
        Of a cycle with jumps.
    layer_topology : "random", "crj" or "ring"*
        Of the layers of a deep network.
    ring_size, rates, differences : int, int, bool
        Of a bank: the units of a ring, how many frame lengths there are (each twice the last; by default up to
        a twelfth of the median recording), and whether every other ring sees differences.
    frame : int, optional
        Samples averaged for one step; in a bank, for its fastest rings.
    pooling : str or list of str, optional
        Of "last", "mean", "max", "positive", "change" and "segments".
    segments : int
        How many equal parts of a recording "segments" takes the means of.
    washout : int
        Samples at the start that pooling skips.
    include_input : bool
        The readout also sees the pooled input.
    standardize : bool
        False feeds the input in its own units.
    max_steps : int, optional
        Samples past this are ignored. A low value makes the sums on a chip narrower.
    keep_frames : bool
        The chip stores the frames and runs the units at the end, so RAM does not grow with `units`.
    chosen_rings : list, optional
        The small rings that `ESNSearch` chose for a chip, in the place of drawn ones. It sets this itself.
    readout : "auto", "ridge", "lda" or "logistic"
        "auto" takes the best on held-out recordings.
    alpha : float, optional
        The regularisation, for standardised features. By default it is chosen by leave-one-out.
    class_weight : "balanced" or dict, optional
    precision : "float" or "int"
    state_bits, readout_bits : 8 or 16
        Of an integer model. States have 8 bits by default, unless the weights need 16.
    window, hop : int, optional
        On a stream, answer for the last `window` samples every `hop` (by default, every `window`).
    trigger : bool or float
        On a stream, answer for each movement instead. 2 needs twice the motion that True does.
    smoothing : int
        Each window moves a stream's scores 1/`smoothing` of the way to its own.
    min_confidence : float, optional
        A stream answers "unsure" where the best class's probability is lower. An event needs at least this.
    keep_samples : bool, optional
        The chip may keep a window's samples and run them at its end, in the place of a state for each open window.
        By default it does where that saves RAM and the hop is under half the window.
    false_alarms_per_hour : float, optional
        With a `background` given to `fit`, the model reports events, and its threshold is set for this rate; by
        default 1. It chooses its own windows or trigger, and `readout` and `alpha` do not apply. See docs/streams.md.
    nothing : label or list, optional
        Classes that are no event. This too makes a model of events. By default, those with names such as "idle".
    teachable : int
        Slots in which `partial_fit`, or the chip, can each learn a new class or adapt a trained one.
    false_alarm_rate : float, optional
        Lets the model answer "unknown", as it then does for this share of the trained classes' recordings.
        This and `teachable` give an integer model, with the readout of docs/teaching.md.
    teach_rule : "mean" or "perceptron"
        A class is one mean; or a kernel perceptron's vectors, of which there are `teach_vectors` for each.
    teach_prior : int
        How many examples a trained mean counts as, when it is adapted. Where that harms held-out `groups`, the model
        keeps its trained means and adapts cautiously instead. With 0, the first lesson always replaces the mean.
    dimensions : int, optional
        Of the points that this readout works on; by default 24, or 8 more than there are classes.
    random_state : int, RandomState or None
    n_jobs : int, optional
        Threads; by default all cores. It never changes a result.
    device : str, optional
        A PyTorch device, such as "cuda", to work on in the place of the native engine. See docs/scale.md.
    scheduler : str or distributed.Client, optional
        A Dask scheduler, whose workers share the batches of a large fit.

    Attributes
    ----------
    classes_ : the labels, sorted; taught ones follow. In a model of events the last is "nothing", or -1 or less.
    unknown_label_ : what `predict` gives for none of them: "unknown", or "unknown (no class)" where a class has
        that name; among numbers, -1 or less.
    model_ : the description that prediction, saving and export all use.
    alpha_, readout_ : the regularisation and the kind of readout that were chosen.

    Examples
    --------
    >>> import echomote as em
    >>> train, test = em.load_japanese_vowels().official_split()
    >>> em.ESNClassifier().fit(train.X, train.y).score(test.X, test.y) > 0.97
    True
    """

    task = "classify"

    def __init__(
        self,
        *,
        front_end: str | None = None,
        variation: bool | None = None,
        topology: str = "bank",
        units: PerLayer[int] | None = None,
        spectral_radius: PerLayer[float] | None = 0.9,
        input_scaling: PerLayer[float] | None = None,
        bias_scaling: PerLayer[float] = 0.3,
        leak_rate: PerLayer[float] | None = None,
        activation: PerLayer[str] | None = None,
        input_fan_in: PerLayer[int] | None = None,
        density: PerLayer[float] | None = None,
        jump: PerLayer[int] | None = None,
        cycle_weight: PerLayer[float] = 1.0,
        jump_weight: PerLayer[float] = 0.5,
        layer_topology: PerLayer[str] = "random",
        ring_size: int | None = None,
        rates: int | None = None,
        differences: bool = True,
        frame: int | None = None,
        pooling: str | Sequence[str] | None = None,
        segments: int = 3,
        washout: int = 0,
        include_input: bool = False,
        standardize: bool = True,
        max_steps: int | None = None,
        keep_frames: bool = False,
        chosen_rings: Sequence[Sequence[int]] | None = None,
        readout: str = "auto",
        alpha: float | None = None,
        class_weight: str | dict[Any, float] | None = None,
        precision: str = "float",
        state_bits: int | None = None,
        readout_bits: int = 8,
        window: int | None = None,
        hop: int | None = None,
        trigger: bool | float = False,
        smoothing: int = 1,
        min_confidence: float | None = None,
        keep_samples: bool | None = None,
        false_alarms_per_hour: float | None = None,
        nothing: Any = None,
        teachable: int = 0,
        false_alarm_rate: float | None = None,
        teach_rule: str = "mean",
        teach_prior: int = 3,
        teach_vectors: int = 4,
        dimensions: int | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        device: str | None = None,
        scheduler: Any = None,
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
        background: Any = None,
    ) -> Self:
        """`groups` marks related recordings, such as one subject's, which validation then keeps together.

        `X` may also be a memory-mapped array, a lazy folder, or with no `y` an iterator of (X, y) batches.
        `channels` and `sample_rate` are kept in the model, and show in the exported header.
        `background` is signal in which nothing should be reported: what `read_logs` gave, or (time, channels) arrays.
        """
        with using(device=self.device, scheduler=self.scheduler):
            about = {"groups": groups, "channels": channels, "sample_rate": sample_rate}
            return self.fit_job(self.prepare(X, y, background=background, **about))

    def prepare(self, X: Any, y: Any = None, background: Any = None, **about: Any) -> Job:
        recordings: Any
        if isinstance(X, Iterator):
            (recordings, y), is_table = spill_recordings(X, y, about), False
        else:
            recordings, is_table = inputs.as_recordings(unstacked(X, y))
            recordings = inputs.to_learn_from(recordings, about)
        if background is not None or self.nothing is not None or self.false_alarms_per_hour is not None:
            return spotting(vars(self), recordings, y, background, about)
        classes, positions = inputs.encode_labels(y, len(recordings))
        weights = inputs.class_weights(self.class_weight, classes[positions])
        examples = Examples(recordings, positions, tuple(classes.tolist()), weights, **about)
        warn_of(examples.faults)
        notes = label_notes(classes) | {"table_width": len(recordings[0]) if is_table else None}
        return Classification(examples, notes)

    def adopt(self, model: Model, notes: Any = None) -> Self:
        super().adopt(model, notes)
        if notes is not None:
            self.alpha_, self.readout_ = notes.get("alpha"), notes.get("readout")
        if model.decision is not None and model.decision.floor is not None:
            labels: Any = model.decision.labels
            is_text = isinstance(labels[0], str)
            self.unknown_label_ = model.decision.name_of(Code.UNKNOWN) if is_text else min(0, *labels) - 1
            self.novelty_threshold_ = -model.decision.floor
        return self

    def predict(self, X: Any) -> Array:
        """A model of events plays each recording between two rests, and gives its first event, or the last class."""
        check_is_fitted(self)
        best = self._played(X)[0] if self.model_.events else best_answers(self.model_, self.scores(X))
        if (best >= 0).all():
            return self.classes_[best]
        return np.append(self.classes_, self.unknown_label_)[np.maximum(best, -1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of right answers."""
        return float(super().score(X, self.due_answers(y), sample_weight))

    def due_answers(self, y: Any) -> Any:
        """The labels, with the last class for those that mean nothing."""
        check_is_fitted(self)
        if not (idle := set(map(str, self._notes.get("nothing", ())))):
            return y
        last = self.classes_.tolist()[-1]
        return np.array([last if str(label) in idle else label for label in np.ravel(y).tolist()])

    def predict_proba(self, X: Any) -> Array:
        """(recordings, classes), calibrated on held-out scores of the training data."""
        return softmax(self._log_odds(X), axis=1)

    def decision_function(self, X: Any) -> Array:
        """Log odds: (recordings, classes), or for two classes (recordings,) in favour of the second."""
        odds = self._log_odds(X)
        return odds[:, 1] - odds[:, 0] if odds.shape[1] == 2 else odds

    def transform(self, X: Any) -> Array:
        """(recordings, features): for each layer, each pooling of its units, as float32."""
        features = self._features(X)
        return features.astype(np.float32) / (1 << POOLED_FRACTION) if self.model_.integer else features

    def states(self, X: Any) -> list[Array] | Array:
        """Every step's state: a (time, units) array a recording, stacked where X was one array."""
        states = [self._states_of(recording) for batch in self._batches(X) for recording in batch]
        return np.stack(states) if getattr(X, "ndim", 0) > 1 and len(set(map(len, states))) == 1 else states

    def _played(self, X: Any) -> tuple[Array, Array]:
        played, longest = [], 0
        with using(device=self.device):
            for batch in self._batches(X):
                played += [first_event(self.model_, each) for each in batch]
                longest = max(longest, int(batch.lengths.max()))
        if is_log(self.model_, longest // 4):  # recordings that were cut out may have long margins
            warn(
                f"a recording has {longest:,} samples, and gets only its first event as its answer. "
                "To list all those of a log, use `events` (--events)."
            )
        answers, scores = map(np.array, zip(*played, strict=True))
        return answers, scores

    def _log_odds(self, X: Any) -> Array:
        check_is_fitted(self)
        scores = self._played(X)[1] if self.model_.events else self.scores(X)[:, : len(self.classes_)]
        assert self.model_.decision is not None
        return scores.astype(np.float64) * self.model_.decision.sharpness

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
