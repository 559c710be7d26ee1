"""Predicts the flash, RAM and time of a regressor that answers at every step."""

from echomote.codegen.layout import Layout
from echomote.codegen.regressor import memory_bytes, stepwise_bytes
from echomote.model import Model
from echomote.model.regression import Stepwise
from echomote.targets import workload
from echomote.targets.chips import Target
from echomote.targets.costs import Footprint, Prices

# About the time of one term of a readout (a fetch, a product and a sum), in integers and in floats.
TERM_PRICES = {"avr": (85, 420), "avr, no multiplier": (330, 800), "fpu": (9, 8), "other": (14, 290)}
LEARNING_TERMS = 3.5  # for each weight: gathering, weighing again, and moving it
FACTOR_TERMS = 2.0  # for each entry of the RLS factors
LEARNING_CODE = {"avr": 1000, "other": 450}
BOUNDING_TERMS = 1.0  # for each output
BOUNDING_CODE = {"avr": 130, "other": 50}


def stepwise_footprint(model: Model, target: Target) -> Footprint:
    """The time is that of one step: a push, its answer, and any learning."""
    readout = model.readout
    assert isinstance(readout, Stepwise) and model.reservoir is not None
    layout, is_avr = Layout(model.reservoir), target.family == "avr"
    prices, units = Prices(target, layout.format.bits), len(readout.centre)
    kind = (
        ("avr" if target.has_multiplier else "avr, no multiplier")
        if is_avr
        else "fpu"
        if target.has_fpu
        else "other"
    )
    tables = layout.table_bytes() + stepwise_bytes(readout)
    terms, code = float(readout.weights.size), prices.code(workload.code_parts(layout, 1))
    stack = prices.stack(workload.stack_parts(layout, readout.outputs, not is_avr))
    if readout.learning:
        is_rls = readout.learning.rule == "rls"
        terms += LEARNING_TERMS * terms + is_rls * FACTOR_TERMS * units**2 / 2
        code += LEARNING_CODE["avr" if is_avr else "other"]
        stack += readout.centre.nbytes * (1 + is_rls)
    if readout.bounds:
        terms += BOUNDING_TERMS * readout.outputs
        code += BOUNDING_CODE["avr" if is_avr else "other"]
    reading = terms * TERM_PRICES[kind][not model.integer]
    return Footprint(
        round(tables + code),
        round(layout.state_bytes(not is_avr) + memory_bytes(readout) + stack + tables * target.tables_in_ram),
        round(prices.time(workload.push_work(layout)) + reading),
        round(prices.time(workload.push_work(layout, worst=True)) + reading),
    )
