"""Chooses between windows and a trigger, and draws up the examples on which a reservoir is then chosen."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from echomote import compute
from echomote.compute.threads import serial_blas
from echomote.engine import pack
from echomote.engine.cutting import make_cutter
from echomote.engine.stream import Debouncer, chances, stream_answers
from echomote.errors import InputError
from echomote.model import Array, Model, Signal, changed
from echomote.model.stream import Trigger, Windows
from echomote.training.classify.job import assemble
from echomote.training.events import framing
from echomote.training.events.background import Background
from echomote.training.events.course import Course
from echomote.training.events.lessons import Cutting, Lessons
from echomote.training.events.rest import rest_in_steps
from echomote.training.events.scenes import Stage
from echomote.training.events.threshold import Demand
from echomote.training.folds import stratified_folds
from echomote.training.front_end.variation import Varier
from echomote.training.job import Parameters
from echomote.training.pooled.examples import SAMPLE_RECORDINGS, Examples
from echomote.training.pooled.spectra import Front
from echomote.training.pooled.stream import StreamSettings
from echomote.training.reservoir.draw import column_names
from echomote.training.reservoir.settings import Settings

SCOUT_UNITS, SCOUT_FRAMES, SCOUT_ROUNDS = 96, 64, 2
MINED_SHARE = 0.25  # of the examples
FOLDS, REHEARSED = 4, 300  # one fold of the events is held out, and laid in so many scenes
NEEDED_LEAD = 0.05  # of the events, that a trigger must find beyond windows; and half of those that they miss
WIDEST = 8  # times the briefest class; longer windows would miss its repetitions, which no scene shows
STEADY_ALARMS = 8  # the two are compared at so many on the held-out background, as the very worst are luck


class _Scouted(NamedTuple):
    cutting: Cutting
    mined: list[Lessons]
    found: float = 0.0


class Planner:
    """A small drawn bank scouts each way to cut the stream. Its worst false alarms join the examples."""

    def __init__(
        self,
        clips: Examples,
        background: Background,
        front: Front | None,
        varier: Varier | None,
        length: int,
        threads: int,
    ) -> None:
        """`clips` are in the reservoir's steps, and `length` is a typical event's in samples."""
        self._clips, self._background, self._front, self._threads = clips, background, front, threads
        self._nothing, rest = len(clips.labels) - 1, rest_in_steps(background, length, front, varier, threads)
        self._stage = Stage(clips.recordings, clips.classes, rest, front.front_end.bands if front else 0)
        self._weights = clips.weights[np.unique(clips.classes, return_index=True)[1]]
        plain = Signal(column_names("channel", None, rest.channels))
        self._signal = front.front_end.output(front.signal) if front else plain

    def courses(self, named: Parameters, demand: Demand, scouts: bool) -> Iterator[tuple[Course, Examples]]:
        """The better way first, or only the one that was `named`. A chosen reservoir needs no `scouts`."""
        cuttings = [Cutting(cut, self._signal, self._nothing) for cut in self._cuts(named)]
        with serial_blas():
            scouted = self._ranked(cuttings, demand) if len(cuttings) > 1 else [_Scouted(cuttings[0], [])]
        for cutting, mined, _ in scouted:
            with serial_blas():
                course = self._course(cutting, np.arange(len(self._clips.classes)))
                if course is None and cutting is scouted[0].cutting:
                    raise InputError("some class never sets off the trigger. Lower trigger, or leave it out.")
                hardest = self._scout(course)[1] if course and scouts and not mined else mined
                examples = course and self._examples(course.lessons, hardest)
            if course and examples:
                yield course, examples

    def _cuts(self, named: Parameters) -> list[Windows | Trigger]:
        StreamSettings.of(named)
        events, cuts = (
            pack(map(self._stage.read, chain(*framing.some(self._stage)))),
            list[Windows | Trigger](),
        )
        if window := named["window"]:
            return [
                framing.with_stir(Windows(window, named["hop"] or framing.natural_hop(window)), self._stage)
            ]

        def triggered() -> Windows | Trigger:
            stream = StreamSettings(trigger=named["trigger"] or True).make(
                self._signal, events, bool(self._front)
            )
            assert stream is not None
            return stream.cut

        if named["trigger"]:
            return [triggered()]
        cuts.append(framing.with_stir(framing.natural_windows(self._stage), self._stage))
        with suppress(InputError), warnings.catch_warnings(action="ignore"):  # it is only on trial
            cuts.append(triggered())
        return cuts

    def _course(self, cutting: Cutting, rows: Array) -> Course | None:
        return Course.of(cutting, self._stage, rows, self._weights)

    def _ranked(self, cuttings: list[Cutting], demand: Demand) -> list[_Scouted]:
        clips = self._clips
        places = np.flatnonzero(clips.classes[clips.rows] != self._nothing)
        classes = clips.classes[clips.rows[places]]
        held_out = clips.rows[places[(clips.folds(FOLDS, places) or stratified_folds(classes, FOLDS, 0))[0]]]
        firsts = np.unique(clips.classes, return_index=True)[1]
        training = np.union1d(np.setdiff1d(np.arange(len(clips.classes)), held_out), firsts)

        hours = self._background.hours(self._background.held_out)
        demand = (
            replace(demand, false_alarms_per_hour=max(demand.rate, STEADY_ALARMS / hours))
            if hours
            else demand
        )

        def audition(cutting: Cutting) -> _Scouted:
            if (course := self._course(cutting, training)) is None:
                return _Scouted(cutting, [])
            model, mined = self._scout(course)
            model = demand.met(
                self._front.before(model) if self._front else model, self._background, self._threads
            )[0]
            return _Scouted(cutting, mined, self._rehearse(model.behind_front_end, held_out))

        windows = audition(cuttings[0])
        needed = windows.found + max(NEEDED_LEAD, (1 - windows.found) / 2)
        if cuttings[0].cut.longest > WIDEST * framing.briefest(self._stage):
            needed = windows.found - NEEDED_LEAD
        trigger = audition(cuttings[1]) if needed < 1 else _Scouted(cuttings[1], [])
        return [trigger, windows] if trigger.found > needed else [windows, trigger]

    def _scout(self, course: Course) -> tuple[Model, list[Lessons]]:
        cut, examples = course.cutting.cut, self._examples(course.lessons, [])
        settings = Settings(
            units=SCOUT_UNITS,
            frame=min(max(1, cut.longest // SCOUT_FRAMES), SCOUT_FRAMES),
            pooling=("max", "change", "segments"),
            segments=4,
            input_fan_in=3,
            precision="int",
            max_steps=cut.longest,
        )
        drilled = course.drill(*examples.draw(settings, 0), self._threads, SCOUT_ROUNDS)
        model = assemble(examples, drilled, drilled.solved, 8)
        return changed(model, stream=framing.stream_of(cut, model.signal, self._nothing)), drilled.mined

    def _rehearse(self, model: Model, rows: Array) -> float:
        """The share of these events that are reported rightly, each in new surroundings."""
        assert model.stream is not None and model.events is not None
        rng, cut, found = np.random.default_rng(1), model.stream.cut, 0
        for row in np.resize(rng.permutation(rows), REHEARSED).tolist():
            _, turns, recordings = make_cutter(cut, model.signal).feed(
                self._stage.scene(row, cut.longest, rng).steps
            )
            if len(turns):
                answers = stream_answers(model, scores := compute.scores(model, recordings))
                events = (
                    Debouncer(model.events).reported(turns, answers, chances(model, scores, answers)).answers
                )
                found += events.tolist() == [self._clips.classes[row]]
        return found / REHEARSED

    def _examples(self, lessons: Lessons, mined: list[Lessons]) -> Examples:
        rng, clips = np.random.default_rng(0), self._clips
        size = min(SAMPLE_RECORDINGS, len(lessons))
        hard = [each.subset(np.arange(len(each))[: int(MINED_SHARE * size / len(mined))]) for each in mined]
        places = rng.permutation(len(lessons))[: size - sum(map(len, hard))]
        places = np.union1d(places, np.unique(lessons.classes, return_index=True)[1])
        chosen = Lessons.joined([lessons.subset(places), *hard])
        own = np.unique(
            np.arange(len(clips.classes)) if clips.groups is None else clips.groups, return_inverse=True
        )[1]
        groups = np.where(chosen.sources < 0, own.max() - chosen.sources, own[np.maximum(chosen.sources, 0)])
        return clips.replaced(chosen.recordings, chosen.classes, self._weights[chosen.classes], groups)
