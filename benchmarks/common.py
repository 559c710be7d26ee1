"""What every benchmark shares: its options, its clock, and its place in docs/benchmarks.md."""

import argparse
import os
import re
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

ROOT = Path(__file__).parent.parent
CACHE = ROOT / "benchmarks" / "cache"
PAGE = ROOT / "docs" / "benchmarks.md"
FIGURES = ROOT / "docs" / "figures"


def parser(description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    default = os.environ.get("ECHOMOTE_DATA", CACHE / "data")
    options.add_argument("--data", type=Path, default=default, help="the folder of data sets")
    options.add_argument("--publish", action="store_true", help="write the results into docs/benchmarks.md")
    return options


def best_time(job: Callable[[], object], repeats: int = 3) -> float:
    """Seconds of the fastest run, which is the one least disturbed by other work."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def show(section: str, markdown: str, publish: bool) -> None:
    """Prints a result, and on request puts it between `<!-- section -->` and `<!-- /section -->`."""
    print(f"\n{section}\n{markdown}", flush=True)
    if not publish:
        return
    opening, closing = f"<!-- {section} -->", f"<!-- /{section} -->"
    block = f"{opening}\n{markdown}\n{closing}"
    pattern = f"{re.escape(opening)}.*?{re.escape(closing)}"
    text, found = re.subn(pattern, lambda _: block, PAGE.read_text(), flags=re.DOTALL)
    PAGE.write_text(text if found else f"{text}\n{block}\n")
