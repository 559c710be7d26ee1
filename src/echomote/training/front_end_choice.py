"""Puts a front end before a job: the one that was named, or the one that does best in a short audition."""

import math
from collections.abc import Callable
from dataclasses import replace

from echomote.compute import thread_count
from echomote.compute.threads import in_order, serial_blas
from echomote.errors import InputError, warn
from echomote.model import FrontEnd, Model
from echomote.model.limits import MAX_CHANNELS
from echomote.targets.pace import FAST_RATE
from echomote.training.front_end.design import KINDS, design
from echomote.training.job import Job, Parameters, Score
from echomote.training.pooled.job import PooledJob
from echomote.training.pooled.spectra import Front
from echomote.training.rules import one_of

CHOICES = ("auto", "none", *KINDS)
FEWEST_SAMPLES = 256  # of a typical recording, for "auto" to consider one
IN_SAMPLES = (
    "frame",
    "washout",
    "max_steps",
    "chosen_rings",
)  # settings whose meaning a front end would change

AUDITION_RECORDINGS, AUDITION_VALUES = 800, 1 << 23
AUDITION_UNITS = (256, 64, 16)
MOST_SHARE = 0.75  # of any limit, for a front end with the smallest of those banks
NEEDED_LEAD, NEEDED_GAIN = 1.5, 0.005  # in standard errors, and in the score
MEL_GAIN = 0.02  # speech gains several times this; with less, bands do better on a machine at other loads

Share = Callable[
    [Job, Model, float], float
]  # of a budget, that a job's model takes for recordings of so many steps


def with_front_end(job: Job, parameters: Parameters, share: Share = lambda job, model, steps: 0.0) -> Job:
    wanted, variation = parameters.get("front_end"), parameters.get("variation")
    one_of(True, False).check_given("variation", variation)
    one_of(*CHOICES).check_given("front_end", wanted)
    if not isinstance(job, PooledJob):
        if wanted in KINDS:
            raise InputError("a front end needs one answer for each recording. Leave out front_end.")
        return job
    if variation and not job.front and wanted in (None, "none"):
        raise InputError("variation works behind a front end. Name one, or leave variation out.")
    if job.front or wanted in (None, "none") or (wanted == "auto" and not _may_gain(job, parameters)):
        return job
    statistics, rate = job.examples.statistics, job.examples.sample_rate
    shape = (rate, statistics.typical_steps, statistics.recordings.channels)
    front_ends = [design(kind, *shape) for kind in KINDS if wanted in (kind, "auto")]
    if wanted == "auto":
        front_ends = _long_enough([each for each in front_ends if each.width <= MAX_CHANNELS], job)
    else:  # for the message on a window that is too short
        replace(job, front=Front.of(job.examples, front_ends[0])).in_steps(parameters)
    count = AUDITION_VALUES * len(statistics.recordings) // statistics.recordings.values.size
    few = replace(job, examples=job.examples.few(min(AUDITION_RECORDINGS, count)))
    plain = {
        **parameters,
        "topology": "bank",
        "units": AUDITION_UNITS[0],
        "precision": "int",
        "random_state": 0,
    }
    plain |= {name: None for name, value in parameters.items() if isinstance(value, list | tuple)}
    with serial_blas():
        chosen = _audition(few, plain, front_ends, share) if wanted == "auto" else front_ends[0]
        if chosen is None:
            return job
        varied = few.bears_variation(chosen, plain) if variation is None else bool(variation)
    return job.behind(chosen, parameters, varied)


def _may_gain(job: PooledJob, parameters: Parameters) -> bool:
    is_fast = (job.examples.sample_rate or 0) >= FAST_RATE
    is_free = not any(parameters.get(name) for name in IN_SAMPLES)
    return is_fast and is_free and job.examples.statistics.typical_steps >= FEWEST_SAMPLES


def _long_enough(front_ends: list[FrontEnd], job: PooledJob) -> list[FrontEnd]:
    lengths = job.examples.statistics.recordings.lengths
    if ruled_out := [each for each in front_ends if each.span > lengths.min()]:
        kinds, needed = " or ".join(each.name for each in ruled_out), max(each.span for each in ruled_out)
        warn(
            f"{job.examples.name_at(int(lengths.argmin()))} has only {lengths.min():,} samples, so the front end "
            f"cannot be {kinds}. Leave out recordings of under {needed:,}."
        )
    return [each for each in front_ends if each.span <= lengths.min()]


def _audition(
    raw: PooledJob, parameters: Parameters, front_ends: list[FrontEnd], share: Share
) -> FrontEnd | None:
    """The samples themselves come last, and with no larger a bank than the budget allows at their rate."""

    def taken(job: PooledJob, settings: Parameters, units: int) -> float:
        lean = {"units": units, "input_fan_in": 2, "max_steps": job.examples.statistics.longest}
        return share(
            job, job.blank({**settings, **lean}), float(job.examples.statistics.recordings.lengths.mean())
        )

    jobs = [raw.behind(each, parameters, False) for each in front_ends]
    shares = [taken(job, parameters, AUDITION_UNITS[-1]) for job in jobs]
    most = min(1, max(MOST_SHARE, min(shares, default=math.inf)))
    entries = [(job, parameters) for job, each in zip(jobs, shares, strict=True) if each <= most]
    if (
        raw.counts_every_error
    ):  # all tell a few events from clips of the background, which says nothing of rare errors
        entries = sorted(entries, key=lambda entry: _kind(entry[0]) != "mel")[:1]
    if jobs and not entries:
        warn(
            "no front end fits the budget, so the model takes the plain samples. For sound or vibration, "
            "allow more RAM or time, or use fewer channels or a lower rate."
        )
    framed = {**parameters, "frame": raw.examples.statistics.shortest_frame}
    if units := next((each for each in AUDITION_UNITS if taken(raw, framed, each) <= 1), 0):
        entries.append((raw, framed | {"units": units}))
    if len(entries) > 1 and raw.is_scored:
        threads = thread_count(parameters["n_jobs"])
        scores = list(in_order(lambda entry: entry[0].score(entry[1], 0, 5, False), entries, threads))
        best = max(scores, key=lambda score: float(score.parts.mean()))
        means = {
            _kind(job): float(score.parts.mean()) for (job, _), score in zip(entries, scores, strict=True)
        }
        entries = [entry for entry, score in zip(entries, scores, strict=True) if not _beats(best, score)]
        # Few speakers seldom show a clear lead, and mel costs no more than bands.
        if means.get("mel", 0) > means.get("bands", 0) + MEL_GAIN:
            entries.sort(key=lambda entry: _kind(entry[0]) != "mel")
    front = entries[0][0].front if entries else None
    return front.front_end if front else None


def _beats(one: Score, other: Score) -> bool:
    return one.lead_over(other) > NEEDED_LEAD and one.parts.mean() - other.parts.mean() > NEEDED_GAIN


def _kind(job: PooledJob) -> str:
    return job.front.front_end.name if job.front else "none"
