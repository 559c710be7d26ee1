"""The flags of `echomote train`, and what they mean to an estimator and its search."""

import difflib
import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from echomote.cli import resources
from echomote.cli.options import BUDGET_FLAGS, Budget, option
from echomote.errors import InputError

_MODEL, _SEARCH, _DEVICE, _ROWS = "The model", "The search", "On the device", "The perceptron"
_EVENTS = "Events on an endless stream"
COMMON_FLAGS = BUDGET_FLAGS | {"precision", "seed", "jobs", "trials"}
SEARCH_FLAGS = frozenset({"timeout", "sampler", "study", "pick", "tolerance"})
RESERVOIR_FLAGS = COMMON_FLAGS | SEARCH_FLAGS | {"front_end", "topology", "units", "settings"}
STREAM_FLAGS = frozenset({"trigger", "smoothing", "min_confidence"})
EVENT_FLAGS = frozenset({"background", "false_alarms_per_hour", "nothing"})


@dataclass(frozen=True, kw_only=True)
class Training(Budget):
    """A task lists in `Task.flags` those that it understands."""

    front_end: Annotated[
        str | None,
        option("KIND", "For sound and vibration: auto (the default), none, mel, bands or octaves.", _MODEL),
    ] = None
    topology: Annotated[str | None, option("KIND", "bank, random, crj or deep.", _MODEL)] = None
    units: Annotated[str | None, option("N[,N...]", "The total, or each layer's.", _MODEL)] = None
    precision: Annotated[str | None, option("float|int", "Default: what suits --target.", _MODEL)] = None
    class_weight: Annotated[
        str | None, option("WEIGHTS", "balanced, or LABEL=WEIGHT,LABEL=WEIGHT.", _MODEL)
    ] = None
    settings: Annotated[
        list[str] | None,
        option(
            "NAME=VALUE", "Fix a setting, or bound it: NAME=LOW..HIGH, NAME=A|B. Repeatable.", _MODEL, "--set"
        ),
    ] = None
    background: Annotated[
        Path | None,
        option("DATA", "Report events, and learn rest from these logs, in which none occurs.", _EVENTS),
    ] = None
    false_alarms_per_hour: Annotated[
        float | None, option("N", "How often the background may raise an event. Default: 1.", _EVENTS)
    ] = None
    nothing: Annotated[
        str | None,
        option(
            "LABEL[,LABEL]",
            "Classes that are no event. Default: those with names such as idle or noise.",
            _EVENTS,
        ),
    ] = None
    trigger: Annotated[
        bool,
        option(
            None, "On a stream, answer for each movement. (--window answers each hop.)", _DEVICE, "--trigger"
        ),
    ] = False
    smoothing: Annotated[
        int, option("N", "Average a stream's scores over about N windows.", _DEVICE, min=1)
    ] = 1
    min_confidence: Annotated[
        float | None, option("P", "A stream answers 'unsure' under this probability.", _DEVICE, min=0, max=1)
    ] = None
    horizon: Annotated[
        str | None, option("H[,H...]", "Predict 1 to H steps ahead, or at the listed steps.", _MODEL)
    ] = None
    output_range: Annotated[
        str | None, option("LOW..HIGH", "Bound a regressor's answers, as in 0.. or 0..5; auto; none.", _MODEL)
    ] = None
    online: Annotated[
        str | None, option("nlms|rls", "A regressor goes on learning, to follow drift.", _DEVICE)
    ] = None
    teachable: Annotated[
        int, option("N", "Slots for classes that the device learns or adapts.", _DEVICE, min=0)
    ] = 0
    false_alarm_rate: Annotated[
        float | None,
        option(
            "P",
            "Answer 'unknown', or raise an alarm, for this share of familiar data.",
            _DEVICE,
            min=0,
            max=0.5,
        ),
    ] = None
    normal: Annotated[
        str | None,
        option("LABEL[,LABEL]", "For --task anomaly on labelled data: the normal classes.", _DEVICE),
    ] = None
    tolerance: Annotated[
        float | None,
        option(
            "POINTS",
            "Keep the cheapest model this near the best accuracy. Default: 0.5 with only a --target, else 0.",
            _SEARCH,
            min=0,
            max=100,
        ),
    ] = None
    trials: Annotated[
        int | None,
        option("N", "Default: up to 32, or 2 where rings are chosen. 0: no search.", _SEARCH, min=0),
    ] = None
    timeout: Annotated[float | None, option("SECONDS", "Start no trial after this.", _SEARCH, min=0)] = None
    sampler: Annotated[str | None, option("tpe|gp", "gp needs PyTorch. Default: tpe.", _SEARCH)] = None
    pick: Annotated[int | None, option("TRIAL", "Keep this trial of the front instead.", _SEARCH, min=0)] = (
        None
    )
    seed: Annotated[
        int, option("N", "The same seed gives the same model.", _SEARCH, min=0, max=2**31 - 1)
    ] = 0
    jobs: Annotated[int | None, option("N", "Threads. Default: all cores.", _SEARCH)] = None
    study: Annotated[
        Path | None,
        option("FILE", "Keep the search here; the same command then resumes it.", resources.PANEL),
    ] = None
    rule: Annotated[str | None, option("RULE", "random, pull or grid. Default: the best.", _ROWS)] = None
    bits: Annotated[int | None, option("N", "For each attribute, 1 to 8. Default: the best.", _ROWS)] = None
    budget: Annotated[int | None, option("N", "The most vectors to hold.", _ROWS)] = None
    model_bytes: Annotated[int | None, option("BYTES", "The most memory for them.", _ROWS)] = None
    kernel_width: Annotated[float | None, option("W", "With each range scaled to 1.", _ROWS)] = None
    drift: Annotated[bool, option(None, "Keep following classes that move.", _ROWS, "--drift")] = False

    def space(self, known: Collection[str] = ()) -> dict[str, Any]:
        """The user's settings, of any that are `known`: a value, a (low, high) range or a list of choices each."""
        texts = {"topology": self.topology, "units": self.units, "precision": self.precision}
        space = {name: _setting(name, text.lower()) for name, text in texts.items() if text is not None}
        space |= {} if self.front_end is None else {"front_end": self.front_end.strip().lower()}
        for assignment in self.settings or ():
            name, equals, text = assignment.partition("=")
            name = name.strip().lower().replace("-", "_")
            if not equals or not text.strip():
                raise InputError(f"--set {assignment}: write NAME=VALUE, NAME=LOW..HIGH or NAME=A|B.")
            if known and name not in known:
                near = "".join(f" Did you mean {each}?" for each in difflib.get_close_matches(name, known, 1))
                raise InputError(f"there is no setting {name!r}.{near} The settings are: {', '.join(known)}.")
            if name == "class_weight":
                raise InputError("class weights have an option of their own. Use --class-weight.")
            if name in space:
                raise InputError(f"{name} is set twice. Give it once.")
            space[name] = _setting(name, text)
        return space

    def search_keywords(self) -> dict[str, Any]:
        """For `ESNSearch`, apart from its space."""
        given = self.given()
        names = {"trials": "n_trials", "timeout": "timeout", "sampler": "sampler", "jobs": "n_jobs"}
        names |= {name: name for name in [*BUDGET_FLAGS, "study", "tolerance"]}
        return {names[name]: given[name] for name in names if name in given} | {"random_state": self.seed}

    def stream_keywords(self, window: Any, hop: Any) -> dict[str, Any]:
        """For an estimator. A model that is trained on windows runs on the same windows."""
        return {"window": window, "hop": hop} | {name: getattr(self, name) for name in STREAM_FLAGS}

    def horizons(self) -> Any:
        """As `ESNRegressor` takes them."""
        steps = None if self.horizon is None else _value(self.horizon.rstrip(","))
        listed = steps if isinstance(steps, list) else [steps]
        if self.horizon is not None and not all(isinstance(step, int) and step > 0 for step in listed):
            raise InputError(
                f"--horizon {self.horizon}: give a number of steps, such as 24, or a list, such as 1,6,24."
            )
        return steps

    def bounds(self) -> Any:
        """As `ESNRegressor` takes its `output_range`."""
        text = "auto" if self.output_range is None else self.output_range.strip().lower()
        if text in ("auto", "none"):
            return "auto" if text == "auto" else None
        ends = tuple(_value(end) if end.strip() else None for end in text.split(".."))
        if len(ends) != 2 or "..." in text or not all(isinstance(end, int | float | None) for end in ends):
            raise InputError(
                f"--output-range {self.output_range}: write LOW..HIGH, LOW.., ..HIGH, auto or none."
            )
        return ends

    def class_weights(self, labels: Collection[Any]) -> str | dict[Any, float] | None:
        if self.class_weight is None or self.class_weight.lower() == "balanced":
            return self.class_weight and "balanced"
        by_text, weights = {str(label): label for label in labels}, {}
        for pair in self.class_weight.split(","):
            text, _, weight = (part.strip() for part in pair.rpartition("="))
            if text not in by_text or not isinstance(_value(weight), int | float):
                raise InputError(
                    f"--class-weight {pair}: write balanced, or LABEL=WEIGHT. "
                    f"The labels are: {', '.join(by_text)}."
                )
            weights[by_text[text]] = float(weight)
        return weights


def _setting(name: str, text: str) -> Any:
    if "|" in text:
        return [_value(choice) for choice in text.split("|")]
    if ".." in text:
        ends = tuple(map(_value, text.split("..")))
        if len(ends) != 2 or not all(isinstance(end, int | float) for end in ends) or ends[0] > ends[1]:
            raise InputError(f"{name}={text}: a range is two numbers, the lower first, such as 0.1..0.9.")
        return ends
    value = _value(text)
    return [value] if isinstance(value, list) else value  # a bare list would mean choices


def _value(text: str) -> Any:
    text = text.strip()
    if "," in text:
        return [_value(part) for part in text.split(",")]
    for parse in (int, float, lambda word: json.loads(word.lower().replace("none", "null"))):
        try:
            return parse(text)
        except ValueError:
            continue
    return text
