"""Fits a classifier: solves the readout on the model's own features, or hands a teachable one to its trainer."""

from dataclasses import replace
from typing import Any, Protocol, Self

import numpy as np

from echomote.model import Decision, FrontEnd, Linear, Model, Reservoir, Signal, Standardiser
from echomote.model.formats import FEATURE_UNIT
from echomote.training.classify.discriminant import READOUTS, Solved, choose_discriminant
from echomote.training.classify.tutor import LabelTutor
from echomote.training.folds import stratified_folds
from echomote.training.grow.job import TutoredJob
from echomote.training.grow.tutor import Lesson
from echomote.training.job import Fitted, Parameters, Score, seed_of
from echomote.training.pooled.examples import EVERY, Examples
from echomote.training.pooled.features import Features, extract
from echomote.training.pooled.job import windowed_settings
from echomote.training.reservoir.quantise import quantise_scores
from echomote.training.reservoir.settings import Settings
from echomote.training.rules import one_of, positive
from echomote.training.teach.fit import Teaching, blank_teachable, fit_teachable, rehearse
from echomote.training.teach.tutor import PointTutor

SUBSET_RECORDINGS = 400
BEARABLE_LOSS, BEARABLE_ERRORS = 0.005, 1.5  # of accuracy; and as a factor on the errors


class Standardised(Protocol):
    """A reservoir, and what its readout was solved for."""

    @property
    def signal(self) -> Signal: ...
    @property
    def reservoir(self) -> Reservoir: ...
    @property
    def standardiser(self) -> Standardiser: ...


class Classification(TutoredJob):
    def settings(self, parameters: Parameters) -> Settings:
        one_of(*READOUTS).check("readout", parameters["readout"])
        one_of(8, 16).check("readout_bits", parameters["readout_bits"])
        positive(1e12).check_given("alpha", parameters["alpha"])
        return windowed_settings(self.in_steps(parameters), integer=Teaching.of(parameters).wanted)

    def _train(self, parameters: Parameters, settings: Settings, seed: int, threads: int) -> Fitted:
        examples, teaching, alpha = self.examples, Teaching.of(parameters), parameters["alpha"]
        if teaching.wanted:
            model = fit_teachable(examples, settings, teaching, seed, threads)
            return Fitted(model, {"readout": str(teaching.teach_rule)})
        features: Features | Lesson
        if settings.chosen_rings:
            tutor = self.tutor(parameters)
            assert isinstance(tutor, LabelTutor)
            features = tutor.lesson(settings)
            solved = tutor.readout(features, parameters["readout"], alpha)
        else:
            features = extract(examples, settings, seed, threads, rough=alpha is None)
            classes = examples.classes[examples.rows]
            found = choose_discriminant(
                features.path, classes, parameters["readout"], alpha, examples.folds()
            )
            weights, bias = found.solve()
            solved = Solved(found.kind, found.alpha, weights * features.factors, bias, found.sharpness)
        model = assemble(examples, features, solved, parameters["readout_bits"])
        return Fitted(model, {"alpha": float(solved.alpha), "readout": str(solved.kind)})

    def _untrained(self, parameters: Parameters, signal: Signal, reservoir: Reservoir) -> Model:
        labels, teaching = self.examples.labels, Teaching.of(parameters)
        decision, count = Decision(labels), len(labels)
        if teaching.wanted:
            return Model(signal, reservoir, blank_teachable(reservoir, count, teaching), decision)
        return Model(signal, reservoir, Linear.blank(reservoir, count, teaching.readout_bits), decision)

    def score(self, parameters: Parameters, seed: int, folds: int, keep: bool) -> Score:
        examples, settings, alpha = self.examples, self.settings(parameters), parameters["alpha"]
        if (teaching := Teaching.of(parameters)).wanted:
            parts, rehearsed = rehearse(examples, settings, teaching, seed)
            return Score(parts, {"accuracy": rehearsed})
        path = extract(examples, settings, seed, 1, whole=False, rough=alpha is None, keep=keep).path
        classes, grouped = examples.classes[examples.rows], examples.folds(min(folds, 5))
        held_out = grouped or stratified_folds(classes, folds, seed_of(parameters["random_state"]))
        found = choose_discriminant(
            path, classes, parameters["readout"], alpha, held_out, grouped is not None
        )
        accuracy = np.average(found.held_out.argmax(axis=1) == classes, weights=path.weights)
        parts = examples.evidence(found.quality * path.weights / path.weights.mean())
        return Score(parts, {"accuracy": float(accuracy)})

    def bears_variation(self, front_end: FrontEnd, parameters: Parameters) -> bool:
        """Not if the held-out originals then do clearly worse: loudness or pace may be what parts the classes."""
        if parameters["trigger"]:  # only the copies show how it cuts a sound out of noise
            return True
        errors = []
        for job in (self.behind(front_end, parameters, varied) for varied in (False, True)):
            examples = job.examples
            path = extract(examples, job.settings(parameters), 0, 1, whole=False, rough=True).path
            found = choose_discriminant(path, examples.classes[examples.rows], "lda", None, examples.folds())
            originals = EVERY if examples.is_copy is None else ~examples.is_copy[examples.rows]
            errors.append(1 - found.quality[originals].mean())
        if self.keeps_loudness():
            # A mounted sensor hears no room, and noise hides its faint bands. So there the copies must gain.
            return bool(errors[1] + BEARABLE_LOSS < errors[0] / BEARABLE_ERRORS)
        return bool(errors[1] <= BEARABLE_ERRORS * errors[0] + BEARABLE_LOSS)

    def _tutor_kind(self, parameters: Parameters) -> tuple[Any, ...]:
        teaching = Teaching.of(parameters)
        return (PointTutor, teaching) if teaching.wanted else (LabelTutor,)

    def subset(self) -> tuple[Self, float] | None:
        few = self.examples.thinned(max(SUBSET_RECORDINGS, 12 * len(self.examples.labels)))
        share = len(few.rows) / len(self.examples.rows)
        return (replace(self, examples=few), share) if share <= 0.5 else None

    def is_well_tuned(self, parameters: Parameters, on_chip: bool) -> bool:
        return not (on_chip and Teaching.of(parameters).wanted)

    def promise(self, parameters: Parameters, reservoir: Reservoir) -> float:
        if not Teaching.of(parameters).wanted:
            return super().promise(parameters, reservoir)
        # Unseen classes need features of many kinds, and segments are one kind. Longer frames are quicker.
        kinds = sum(block.units * len(block.pooling) for block in reservoir.blocks)
        return float(kinds - 1 / min(reservoir.block_frames()))


def assemble(examples: Examples, features: Standardised, solved: Solved, readout_bits: int) -> Model:
    _, _, weights, bias, sharpness = solved
    # Moving all the classes' scores together changes no answer, and leaves the weights their least range.
    weights = (weights - (weights.max(axis=0) + weights.min(axis=0)) / 2) / FEATURE_UNIT
    bias = bias - bias.mean()
    if features.reservoir.format.integer:
        weights, bias, scale = quantise_scores(weights, bias, readout_bits)
    else:
        # Float scores are log odds already.
        scale = sharpness
        weights, bias = (weights * scale).astype(np.float32), (bias * scale).astype(np.float32)
    readout = Linear(features.standardiser, np.ascontiguousarray(weights), bias)
    decision = Decision(examples.labels, sharpness / scale)
    return Model(features.signal, features.reservoir, readout, decision)
