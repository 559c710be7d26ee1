"""Made-up gestures among daily movement, and small streams that report events without being trained for it."""

import numpy as np
from scipy.signal import lfilter
from strategies import waves

import echomote as em
from echomote.model import Events, changed

RATE = 50
GESTURES = ("circle", "shake", "tap")
GRAVITY = np.array([0, 0, 9.8])


def gesture(label, rng):
    time = np.linspace(0, 1, rng.integers(26, 34))[:, None]
    turns, axes = {"circle": (1, [1, 1, 0]), "shake": (3, [1, 0, 0.5]), "tap": (2, [0, 1, -1])}[label]
    wave = np.sin(2 * np.pi * turns * time + [0, 1.5, 0]) * np.sin(np.pi * time) ** 0.5
    return rng.uniform(3, 5) * wave * axes


def sensed(motion, rng):
    return motion + GRAVITY + 0.02 * rng.standard_normal(motion.shape)


def recorded(count, seed=0, labels=GESTURES):
    """Each lies anywhere within 60 samples."""
    rng, X, y = np.random.default_rng(seed), [], np.resize(labels, count)
    for label in y:
        motion = gesture(label, rng) if label in GESTURES else np.zeros((30, 3))
        before = rng.integers(60 - len(motion) + 1)
        X.append(sensed(np.pad(motion, ((before, 60 - len(motion) - before), (0, 0))), rng))
    return X, y


def daily(minutes, seed=0, vigour=1.0):
    """Bouts of aimless movement, with rest between them."""
    rng, count = np.random.default_rng([seed, 1]), int(minutes * 60 * RATE)
    motion = lfilter([0.3], [1, -1.6, 0.75], rng.standard_normal((count, 3)), axis=0)
    bouts = np.repeat(rng.random(count // 250 + 1) < 0.5, 250)[:count, None]
    return sensed(vigour * motion * bouts, rng)


def performed(count, seed=1, pauses=(25, 120)):
    """A log of gestures that are parted by rest."""
    rng, parts, intervals, end = np.random.default_rng(seed), [], [], 0
    for label in rng.choice(GESTURES, count).tolist():
        pause, motion = rng.integers(*pauses) + 60 * (not parts), gesture(label, rng)
        parts += [np.zeros((pause, 3)), motion]
        end += pause + len(motion)
        intervals.append(em.Interval(int(end - len(motion)), int(end), label))
    return em.Log("performed", sensed(np.vstack([*parts, np.zeros((150, 3))]), rng), tuple(intervals))


def reporting(estimator, events, stir=None):
    """The estimator, with its last class taken to mean nothing."""
    model = estimator.model_
    cut = model.stream.cut
    if stir is not None:
        counts = model.steps.counts
        thresholds = np.full(len(model.steps.channels), stir, np.float32)
        cut = cut.with_threshold(
            np.ceil(thresholds * counts.scale).astype(np.int32) if counts else thresholds
        )
    stream = changed(model.stream, cut=cut, events=Events(len(estimator.classes_) - 1, *events))
    return estimator.adopt(changed(model, stream=stream))


def windowed(window=32, **settings):
    usual = {"units": 16, "ring_size": 4, "rates": 2, "frame": 2, "input_fan_in": 2, "precision": "int"}
    X, y = waves(60, steps=(window, window))
    return em.ESNClassifier(window=window, **usual | settings).fit(X, y, sample_rate=RATE)


def restless(count=40, seed=1):
    """Waves of every class, with stretches of noise and of stillness among them."""
    rng, parts = np.random.default_rng(seed), []
    for wave in waves(count, steps=(10, 70), seed=seed)[0]:
        parts += [wave, rng.choice([0, 0.001, 1]) * rng.standard_normal((rng.integers(1, 90), 3))]
    return np.vstack([parts[at] for at in rng.permutation(len(parts))])
