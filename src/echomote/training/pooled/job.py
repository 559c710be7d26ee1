"""What the jobs of all models that answer once a recording share."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from echomote.compute import thread_count
from echomote.compute.device import run_together
from echomote.compute.threads import serial_blas
from echomote.engine import Recordings
from echomote.model import Array, FrontEnd, Model, Reservoir, Signal, changed
from echomote.model.stream import Stream
from echomote.training.familiar import familiar_range
from echomote.training.front_end.variation import loudness_tells
from echomote.training.job import Fitted, Job, Parameters, seed_of
from echomote.training.pooled.examples import Examples, warn_if_cut
from echomote.training.pooled.spectra import Front
from echomote.training.pooled.stream import StreamSettings
from echomote.training.reservoir.draw import require_frames
from echomote.training.reservoir.settings import Settings
from echomote.training.reservoir.topologies import BANK_UNITS, DEFAULT_POOLING


@dataclass
class PooledJob(Job):
    examples: Examples  # behind a front end, of spectra
    notes: dict[str, Any]  # on the form that the data came in
    front: Front | None = None

    answers_each = "recording"
    is_scored: ClassVar[bool] = True
    counts_every_error: ClassVar[bool] = (
        False  # so a little accuracy is not worth trading for a cheaper model
    )

    def __post_init__(self) -> None:
        statistics = self.samples.statistics
        shortest = int(statistics.recordings.lengths.min())
        self.notes = self.notes | {"familiar": familiar_range(*statistics.extremes, shortest)}

    @property
    def samples(self) -> Examples:
        """The examples as they were given."""
        return (self.front and self.front.samples) or self.examples

    def behind(self, front_end: FrontEnd, parameters: Parameters, varied: bool) -> Self:
        """The same job on the front end's spectra; if `varied`, also on those of varied copies."""
        front = Front.of(self.examples, front_end)
        threads, keeps_loudness = thread_count(parameters["n_jobs"]), varied and self.keeps_loudness()
        examples = front.examples(StreamSettings.of(parameters), varied, keeps_loudness, threads)
        return replace(self, examples=examples, front=front, notes=self.notes | {"varied": varied})

    def bears_variation(self, front_end: FrontEnd, parameters: Parameters) -> bool:
        """Whether a recording keeps its answer at another loudness, pace and noise."""
        return False

    def keeps_loudness(self) -> bool:
        """Whether loudness tells the classes apart, so that copies must stay near it."""
        return loudness_tells(self.samples.statistics.recordings, self.samples.classes[self.samples.rows])

    def in_steps(self, parameters: Parameters) -> Parameters:
        """As the stages behind any front end take them."""
        return self.front.in_spectra(parameters) if self.front else parameters

    def given_lengths(self) -> Array:
        """In steps, and without any varied copies."""
        lengths = self.samples.statistics.recordings.lengths
        return self.front.front_end.spectra_in(lengths) if self.front else lengths

    def mean_steps(self, parameters: Parameters) -> float:
        """Behind an answer. A trigger cuts sounds as it cut the varied copies."""
        examples = self.examples
        if parameters.get("trigger") and examples.is_copy is not None:
            return float(examples.statistics.recordings.lengths[examples.is_copy[examples.rows]].mean())
        return float(self.given_lengths().mean())

    def timed_recordings(self) -> Recordings:
        """Samples on which firmware does its usual work."""
        return self.samples.statistics.recordings

    def seconds_an_answer(self, parameters: Parameters) -> float | None:
        stream, rate = StreamSettings.of(self.in_steps(parameters)), self.examples.sample_rate
        return rate and (stream.hop or stream.window or self.mean_steps(parameters)) / rate

    @abstractmethod
    def settings(self, parameters: Parameters) -> Settings:
        """Checks the parameters, and picks out the reservoir's."""

    @abstractmethod
    def _train(self, parameters: Parameters, settings: Settings, seed: int, threads: int) -> Fitted: ...

    @abstractmethod
    def _untrained(self, parameters: Parameters, signal: Signal, reservoir: Reservoir) -> Model: ...

    def fit(self, parameters: Parameters) -> Fitted:
        settings, seed = self.settings(parameters), seed_of(parameters["random_state"])
        require_frames(settings.frame, self.examples.statistics.typical_steps)
        with serial_blas():
            model, notes, _ = self._train(parameters, settings, seed, thread_count(parameters["n_jobs"]))
        model = self._completed(model, parameters)
        warn_if_cut(model.reservoir, int(self.given_lengths().max()), "spectra" if self.front else "steps")
        return Fitted(model, self.notes | notes)

    def blank(self, parameters: Parameters) -> Model:
        signal, reservoir = self.examples.draw(self.settings(parameters), seed_of(parameters["random_state"]))
        return self._completed(self._untrained(parameters, signal, reservoir), parameters)

    def together(self, parameters: Parameters, seeds: Sequence[int]) -> AbstractContextManager[None]:
        signals, reservoirs = zip(
            *(self.examples.draw(self.settings(parameters), s) for s in seeds), strict=True
        )
        return run_together(signals[0], reservoirs, self.examples.statistics.recordings)

    def contents(self) -> Iterator[object]:
        examples, sample = self.samples, self.samples.statistics.recordings
        yield from (
            examples.given_values(),
            sample.lengths,
            examples.targets(examples.rows),
            examples.classes,
        )
        yield from (examples.labels, examples.weights, examples.given_groups, examples.sample_rate)

    def is_well_tuned(self, parameters: Parameters, on_chip: bool) -> bool:
        """Whether the default bank is known to be good for this task, from many data sets."""
        return False

    def promise(self, parameters: Parameters, reservoir: Reservoir) -> float:
        """Ranks reservoirs that no trial has scored. More features are better, up to as many as the default has."""
        # The means of neighbouring segments are much alike, so they count for less.
        kinds = sum(block.units * (len(block.pooling) + len(block.spans)) for block in reservoir.blocks) / 2
        return float(min(kinds, BANK_UNITS * len(DEFAULT_POOLING)))

    def _completed(self, model: Model, parameters: Parameters) -> Model:
        """With its stream and its front end."""
        if stream := self._stream(model.signal, parameters):
            model = changed(model, stream=stream)
        return self.front.before(model) if self.front else model

    def _stream(self, signal: Signal, parameters: Parameters) -> Stream | None:
        settings = StreamSettings.of(self.in_steps(parameters))
        return settings.make(signal, self.examples.statistics.recordings, of_spectra=self.front is not None)


def windowed_settings(parameters: Parameters, integer: bool) -> Settings:
    """Windows bound the steps, and so the width of the sums on a chip."""
    bounded = {**parameters, "max_steps": parameters["max_steps"] or StreamSettings.of(parameters).window}
    return Settings.of(bounded | ({"precision": "int"} if integer else {}))
