"""What a model may use of a chip."""

from dataclasses import astuple, dataclass
from typing import Any

from echomote.errors import BudgetError, InputError
from echomote.targets.chips import Target, get_target
from echomote.targets.costs import Footprint
from echomote.training.rules import whole

FLASH_SHARE, RAM_SHARE = 0.75, 0.5  # by default; the rest is left to the application
FLAGS = ("--max-flash", "--max-ram", "--max-cycles", "--clock")  # that raise each limit
NEARLY_ALL = 0.9
SMALLEST_SHARED_RAM = 256  # a chip with less is given to the model whole


@dataclass(frozen=True)
class Budget:
    target: Target
    max_flash: int
    max_ram: int
    max_cycles: int | None
    max_push: int | None  # the work that fits between two samples
    named: tuple[str, ...] = ()  # the limits that are the user's own figures

    def limits(self) -> tuple[int | None, ...]:
        """In the order of Footprint's fields."""
        return self.max_flash, self.max_ram, self.max_cycles, self.max_push

    def load(self, footprint: Footprint) -> float:
        """The largest share of any limit. A model fits at 1 or below."""
        return max(
            used / limit for used, limit in zip(astuple(footprint), self.limits(), strict=True) if limit
        )

    def excess(self, footprint: Footprint) -> tuple[str, str]:
        """The limits that it passes, in words, and their flags."""
        unit = self.target.unit or "instructions"
        names = ("B of flash", "B of RAM", f"{unit} an answer", f"{unit} for the slowest push")
        over = [
            (f"{used:,} {name}, where {limit:,} are allowed", cure)
            for used, limit, name, cure in zip(astuple(footprint), self.limits(), names, FLAGS, strict=True)
            if limit and used > limit
        ]
        return "; and ".join(need for need, _ in over), " and ".join(cure for _, cure in over)

    def binding(self, footprint: Footprint) -> list[str]:
        """The limits that a model has all but used up, by their keywords."""
        triples = zip(astuple(footprint), self.limits(), FLAGS, strict=True)
        flags = [flag for used, limit, flag in triples if limit and used >= NEARLY_ALL * limit]
        return [flag.removeprefix("--").replace("-", "_") for flag in flags]

    def refusal(self, smallest: Footprint) -> BudgetError:
        needs, flags = self.excess(smallest)
        return BudgetError(
            f"no model fits {self.target.name}: the smallest needs about {needs}. "
            f"Raise {flags}, use fewer channels or classes, or take a larger chip."
        )

    def notes(self) -> dict[str, Any]:
        chip = {"target": self.target.name, "clock_hz": self.target.clock_hz, "unit": self.target.unit}
        return chip | {"max_flash": self.max_flash, "max_ram": self.max_ram, "max_cycles": self.max_cycles}


def make_budget(
    target: str | None,
    clock: float | None,
    max_flash: int | None,
    max_ram: int | None,
    max_cycles: int | None,
    sample_rate: float | None,
) -> Budget | None:
    limits = {"max_flash": max_flash, "max_ram": max_ram, "max_cycles": max_cycles}
    given = {name: value for name, value in limits.items() if value is not None}
    for name, value in given.items():
        whole(1, 10**15).check(name, value)
    if target is None:
        if given or clock is not None:
            raise InputError(
                "a budget or a clock needs a chip, as costs differ between chips. Give a target too."
            )
        return None
    chip = get_target(target, clock)
    for wanted, size, memory in ((max_flash, chip.flash_bytes, "flash"), (max_ram, chip.ram_bytes, "RAM")):
        if wanted is not None and wanted > size:
            raise InputError(f"{wanted:,} B of {memory} is more than {chip.name} has: {size:,} B.")
    if chip.family == "host" and not given:
        return None
    flash_share, ram_share = (FLASH_SHARE, RAM_SHARE) if chip.ram_bytes >= SMALLEST_SHARED_RAM else (1, 1)
    return Budget(
        chip,
        int(max_flash or chip.flash_bytes * flash_share),
        int(max_ram or chip.ram_bytes * ram_share),
        None if max_cycles is None else int(max_cycles),
        max(1, int(chip.work_in(1 / sample_rate))) if sample_rate else None,
        tuple(given),
    )
