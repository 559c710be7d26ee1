"""Fits a classifier that reports events on an endless stream."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from echomote.compute import thread_count
from echomote.compute.threads import serial_blas
from echomote.data.sample import scattered
from echomote.engine import Recordings
from echomote.model import Array, FrontEnd, Signal
from echomote.model.stream import Stream, Trigger, Windows
from echomote.training.classify.job import Classification, assemble
from echomote.training.events import framing
from echomote.training.events.background import Background
from echomote.training.events.course import Course
from echomote.training.events.planner import Planner
from echomote.training.events.threshold import Demand, warn_of_support
from echomote.training.front_end.variation import Varier, loudness_tells
from echomote.training.job import Fitted, Parameters
from echomote.training.pooled.examples import Examples
from echomote.training.pooled.stream import aligned_frames
from echomote.training.reservoir.settings import Settings

_UNCUT = {"window": None, "hop": None, "trigger": False, "smoothing": 1, "min_confidence": None}


@dataclass
class Spotting(Classification):
    """Its last class is nothing. At first it is a plain job on the events and on clips of the background, which serves
    to choose a front end. In each of its `ways`, the examples are what the stream would cut."""

    background: Background | None = None
    given: Examples | None = None
    cut: Windows | Trigger | None = None
    course: Course | None = None

    counts_every_error = True

    def __getstate__(self) -> dict[str, Any]:
        """Trials read only the examples, so only those are sent to a worker."""
        return vars(self) | dict.fromkeys(("background", "given", "course"))

    @property
    def samples(self) -> Examples:
        return self.given or super().samples

    @property
    def _nothing(self) -> int:
        return len(self.examples.labels) - 1

    def ways(self, parameters: Parameters) -> Iterator[tuple[Self, Parameters]]:
        assert self.background is not None
        varier = Varier(self.keeps_loudness(), True) if self.notes.get("varied") else None
        length, threads = int(np.median(self.timed_recordings().lengths)), thread_count(parameters["n_jobs"])
        planner = Planner(self.examples, self.background, self.front, varier, length, threads)
        named = {name: parameters[name] for name in ("window", "hop", "trigger")}
        in_steps = {**super().in_steps(named), **({} if named["hop"] else {"hop": None})}
        for course, examples in planner.courses(
            in_steps, Demand.of(parameters), not parameters["chosen_rings"]
        ):
            job = replace(self, given=self.samples, cut=course.cutting.cut, course=course, examples=examples)
            yield job, self._naming(course.cutting.cut, parameters)

    def _naming(self, cut: Windows | Trigger, parameters: Parameters) -> Parameters:
        if isinstance(cut, Trigger):
            return {"trigger": parameters["trigger"] or True}
        if self.front is None:
            return {"window": cut.length, "hop": cut.hop}
        return {
            "window": self.front.front_end.samples_for(cut.length),
            "hop": cut.hop * self.front.front_end.hop,
        }

    def behind(self, front_end: FrontEnd, parameters: Parameters, varied: bool) -> Self:
        return super().behind(front_end, {**parameters, **_UNCUT}, varied)

    def bears_variation(self, front_end: FrontEnd, parameters: Parameters) -> bool:
        """Without the copies, a quiet background would teach it that any sound is an event."""
        return True

    def keeps_loudness(self) -> bool:
        classes = self.samples.classes[self.samples.rows]
        return loudness_tells(self.timed_recordings(), classes[classes != self._nothing])

    def in_steps(self, parameters: Parameters) -> Parameters:
        uncut = super().in_steps({**parameters, **_UNCUT})
        if not isinstance(self.cut, Windows):
            return {**uncut, "trigger": self.cut is not None}
        # With stored frames, the rings need not run for a quiet window.
        return {**uncut, "window": self.cut.length, "hop": self.cut.hop, "keep_frames": True}

    def settings(self, parameters: Parameters) -> Settings:
        settings = super().settings(parameters)
        if isinstance(self.cut, Windows) and settings.topology == "bank" and not settings.chosen_rings:
            frame, rates = aligned_frames(self.cut.length, self.cut.hop, settings.frame)
            return replace(settings, frame=frame, rates=settings.rates or rates)
        return settings

    def given_lengths(self) -> Array:
        return self.examples.statistics.recordings.lengths if self.cut else super().given_lengths()

    def mean_steps(self, parameters: Parameters) -> float:
        return float(self.given_lengths().mean())

    def timed_recordings(self) -> Recordings:
        samples = self.samples
        return samples.statistics.recordings.subset(
            np.flatnonzero(samples.classes[samples.rows] != self._nothing)
        )

    def contents(self) -> Iterator[object]:
        yield from super().contents()
        yield self.examples.statistics.recordings.values

    def fit(self, parameters: Parameters) -> Fitted:
        assert self.background is not None
        if self.course is None:
            return next(self.ways(parameters))[0].fit(parameters)
        model, notes, _ = super().fit(parameters)
        events, threads = self.timed_recordings(), thread_count(parameters["n_jobs"])
        known = map(events.__getitem__, scattered(len(events), framing.EXAMINED).tolist())
        with serial_blas():
            model, found = Demand.of(parameters).met(model, self.background, threads, known)
        if found:
            warn_of_support(found)
        return Fitted(model, notes | ({"background": found} if found else {}))

    def _train(self, parameters: Parameters, settings: Settings, seed: int, threads: int) -> Fitted:
        assert self.course is not None
        drilled = self.course.drill(*self.examples.draw(settings, seed), threads)
        model = assemble(self.examples, drilled, drilled.solved, parameters["readout_bits"])
        return Fitted(model, {"alpha": drilled.solved.alpha, "readout": drilled.solved.kind})

    def _stream(self, signal: Signal, parameters: Parameters) -> Stream | None:
        if self.cut is None:
            return None
        return framing.stream_of(self.cut, signal, self._nothing, int(parameters["smoothing"]))
