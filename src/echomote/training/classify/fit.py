"""Fits a classifier: draws the reservoir, runs it, and solves the readout on the model's own features."""

import numpy as np

from echomote.compute.threads import serial_blas
from echomote.model import Decision, Linear, Model, Standardiser
from echomote.model.formats import FEATURE_UNIT
from echomote.training.classify.discriminant import Discriminant, choose_discriminant
from echomote.training.pooled.examples import Examples
from echomote.training.pooled.features import Features, extract
from echomote.training.reservoir.draw import make_reservoir, make_signal
from echomote.training.reservoir.quantise import quantise_scores
from echomote.training.reservoir.settings import Settings


def assemble(examples: Examples, features: Features, discriminant: Discriminant, readout_bits: int) -> Model:
    weights, bias = discriminant.solve()
    weights = weights * features.factors
    # Moving all the classes' scores together changes no answer, and leaves the weights their least range.
    weights = (weights - (weights.max(axis=0) + weights.min(axis=0)) / 2) / FEATURE_UNIT
    bias = bias - bias.mean()
    if features.reservoir.format.integer:
        weights, bias, scale = quantise_scores(weights, bias, readout_bits)
    else:
        # Float scores are log odds already.
        scale = discriminant.sharpness
        weights, bias = (weights * scale).astype(np.float32), (bias * scale).astype(np.float32)
    readout = Linear(features.standardiser, np.ascontiguousarray(weights), bias)
    return Model(
        features.signal,
        features.reservoir,
        readout,
        Decision(examples.labels, discriminant.sharpness / scale),
    )


def blank_classifier(examples: Examples, settings: Settings, readout_bits: int, seed: int) -> Model:
    """A model of the right shape with a readout of zeros, which is all that its cost depends on."""
    signal = make_signal(settings, examples.statistics, examples.channels, examples.sample_rate)
    reservoir = make_reservoir(settings, examples.statistics, seed)
    types = ("int16", f"int{readout_bits}", "int32") if reservoir.format.integer else ("float32",) * 3
    classes, zeros = len(examples.labels), np.zeros(reservoir.features, types[0])
    weights, bias = np.zeros((classes, reservoir.features), types[1]), np.zeros(classes, types[2])
    return Model(
        signal, reservoir, Linear(Standardiser(zeros, zeros), weights, bias), Decision(examples.labels)
    )


def fit_classifier(
    examples: Examples,
    settings: Settings,
    *,
    readout: str = "auto",
    alpha: float | None = None,
    readout_bits: int = 8,
    seed: int = 0,
    threads: int = 1,
) -> tuple[Model, Discriminant]:
    with serial_blas():
        features = extract(examples, settings, seed, threads, rough=alpha is None)
        classes = examples.classes[examples.rows]
        discriminant = choose_discriminant(features.path, classes, readout, alpha, examples.folds())
        return assemble(examples, features, discriminant, readout_bits), discriminant
