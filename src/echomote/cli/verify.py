"""`echomote verify`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from echomote.cli.describe_model import within
from echomote.cli.files import open_model, read_for, read_logs_for, require_labels
from echomote.cli.options import AsJson, Budget, DataPath, Firmware, ModelFile, Part, option, with_flags
from echomote.cli.output import counted, print_facts, print_json, say, tell
from echomote.cli.reading import reading_keywords

if TYPE_CHECKING:
    from echomote.targets.chips import Target


@with_flags(budget=Budget, firmware=Firmware, reading=reading_keywords)
def verify(
    model: ModelFile,
    path: DataPath,
    *,
    learn: Annotated[
        Path | None, option("DATA", "Have the chip learn this first. A perceptron starts empty.")
    ] = None,
    events: Annotated[bool, option(None, "Run each log whole, as a stream.", None, "--events")] = False,
    part: Part = None,
    as_json: AsJson = False,
    budget: Budget,
    firmware: Firmware,
    reading: dict[str, Any],
) -> None:
    """Build firmware, run the data through it in a simulator, and compare every score with Python's.

    The target and budget default to those that the model was trained for; without any, to this computer.
    """
    from echomote.data import Dataset
    from echomote.targets.chips import get_target
    from echomote.targets.firmware import TooBigError

    estimator, task = open_model(model)
    trained_for = estimator.notes_.get("budget") or {}
    name = get_target(budget.target or trained_for.get("target") or "host").name
    limits = (trained_for if trained_for.get("target") == name else {}) | budget.given()
    chip = get_target(name, limits.get("clock") or limits.get("clock_hz"))
    chip.require_tools()
    if events:
        logs = read_logs_for(estimator, path, reading, part)
        data = Dataset(X=[log.samples[:] for log in logs])
    else:
        data = read_for(estimator, path, reading, part)
    keywords = firmware.keywords() | {"max_load": budget.max_load}
    if learn is not None:
        lessons = read_for(estimator, learn, reading)
        require_labels(lessons, learn)
        keywords["learn"] = (lessons.X, lessons.y)
    tell(f"Running {counted(len(data), data.unit)} on {chip.name} ...")
    try:
        result = task.verify(estimator, data, target=chip.name, clock=chip.clock_hz, **keywords).to_dict()
    except TooBigError as error:
        if as_json:
            size = error.sizes
            sizes = {"flash_bytes": size.flash_bytes, "ram_bytes": size.static_ram_bytes} if size else {}
            print_json({"passed": False, "target": chip.name, "problems": [str(error)]} | sizes)
        raise
    result["problems"] = [
        *result["problems"],
        *_excesses(result, chip, limits, estimator.model_.signal.sample_rate),
    ]
    result["passed"] = not result["problems"]
    if as_json:
        print_json(result)
    else:
        print_verification(result, chip, limits)
    for problem in result["problems"]:
        tell(problem, "error")
    if result["problems"]:
        raise typer.Exit(1)


def _excesses(result: dict[str, Any], chip: "Target", limits: dict[str, Any], rate: float) -> list[str]:
    from echomote.targets.pace import USUAL_LOAD

    measures = [("flash_bytes", "max_flash", "B of flash"), ("ram_bytes", "max_ram", "B of RAM")]
    measures.append((str(chip.unit), "max_cycles", str(chip.unit)))
    problems = [
        f"over budget: {result[used]:,.0f} {unit}, where {limits[limit]:,.0f} are allowed."
        for used, limit, unit in measures
        if limits.get(limit) and result.get(used, 0) > limits[limit]
    ]
    if limits.get("max_cycles") and chip.unit is None:
        tell(f"nothing is timed on {chip.name}, so the limit on cycles was not checked.", "warning")
    if result.get("keeps_up") is False:
        late, cure = _lateness(result, limits.get("max_load", USUAL_LOAD))
        # A model from before there was a share was trained only to end each push in time.
        if "max_load" in limits or ("clock_hz" in limits and result["worst_push"] > chip.work_in(1 / rate)):
            problems.append(f"over budget: {late}")
        else:
            tell(f"{late} {cure}, or train anew with --target {chip.name}.", "warning")
    return problems


def _lateness(result: dict[str, Any], max_load: float) -> tuple[str, str]:
    if result["load"] > max_load:
        return (
            f"it takes {result['load']:.1%} of the chip's time, where {100 * max_load:g}% is allowed.",
            "Raise the clock",
        )
    if "buffer_samples" in result:
        return f"a buffer of {result['buffer_samples']:,} samples would overflow.", "Use a larger one"
    return (
        f"the slowest push takes more than {100 * max_load:g}% of the time until the next sample is due.",
        "Buffer the samples",
    )


def print_verification(result: dict[str, Any], chip: "Target", limits: dict[str, Any]) -> None:
    from echomote.report.scores import confident_in_words

    on_chip, unit = chip.family != "host", str(chip.unit)
    match = f"within {result['tolerance']:g}" if result["tolerance"] else "exactly"
    agreeing = result["recordings"] - result["mismatches"]
    time = within(result.get(unit), limits.get("max_cycles"), chip.unit)
    if "milliseconds" in result:
        time += f", {result['milliseconds']:,.2f} ms"
    pace = {
        True: "; it keeps up with the samples",
        False: "; it does not keep up within its share of the time",
        None: "",
    }
    flash, ram = (f" of {size:,}" * on_chip for size in (chip.flash_bytes, chip.ram_bytes))
    accuracy = result.get("best_class_accuracy", result.get("accuracy"))
    facts = {
        "Target": chip.description + f" at {chip.clock_hz / 1e6:g} MHz, simulated" * on_chip,
        "Agreement": f"{agreeing:,} of {result['recordings']:,} match Python {match}",
        "Accuracy": "" if accuracy is None else f"{accuracy:.1%}",
        "Confident": confident_in_words(result),
        "NMSE": f"{result['nmse']:.4g}" if "nmse" in result else "",
        "Flash": f"{result['flash_bytes']:,} B{flash}",
        "RAM": f"{result['ram_bytes']:,} B{ram}, with {result['stack_bytes']:,} B of stack",
        "Memory": f"{result['model_bytes']:,} B for what it learns" if "model_bytes" in result else "",
        "Mean time": time + " a step" * ("steps" in result and bool(time)),
    }
    if "steps" in result:
        facts["Agreement"] = (
            f"{result['steps'] - result['mismatched_steps']:,} of {result['steps']:,} steps match Python {match}"
        )
    same = "matches" if result.get("memory_matches") else "differs from"
    if result.get("rows_learnt"):
        facts["Learning"] = (
            f"{counted(result['rows_learnt'], 'rows')} from empty; the final memory {same} Python's"
        )
    if result.get("recordings_learnt"):
        each = f", {result[f'teach_{unit}']:,.0f} {unit} each" if f"teach_{unit}" in result else ""
        facts["Teaching"] = (
            f"{counted(result['recordings_learnt'], 'recordings')}{each}; the memory then {same} Python's"
        )
    if "events" in result:
        facts["Stream"] = (
            f"{counted(result['events'], 'events')} in {result['samples']:,} samples; "
            f"the scores were compared {counted(result['decisions'], 'times')}"
        )
    elif "decisions" in result:
        facts["Stream"] = (
            f"{counted(result['decisions'], 'answers')} in {result['samples']:,} samples; {result['unsure']:,} unsure"
        )
    if "load" in result:
        about = "about " * (unit != "cycles")
        facts["Load"] = f"{about}{100 * result['load']:.3g}% of the chip's time"
    if "load_at_rest" in result:
        facts["Load"] += f" while the signal stirs, and {100 * result['load_at_rest']:.2g}% at rest"
    if "buffer_samples" in result:
        facts["Buffer"] = (
            f"{result['buffer_samples']:,} samples ride out the worst push; they are counted in the RAM"
        )
    if "worst_push" in result:
        facts["Worst push"] = f"{result['worst_push']:,} {unit}{pace[result.get('keeps_up')]}"
    print_facts(facts)
    say(*(("Passed.", "bold green") if result["passed"] else ("Failed.", "bold red")))
