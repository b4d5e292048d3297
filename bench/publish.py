"""Writes the figures of docs/performance.md and the README from the runs in docs/benchmarks.

A page asks for figures with a pair of comments, and all between them is replaced:

    <!-- bench: KIND RUN [ROWS...] -->
    <!-- bench: end -->

RUN names docs/benchmarks/RUN.json. ROWS are as for ./run bench --only, and by default all. KIND is one of:

    summary    the machine, and the geometric mean
    table      every figure of each row
    headlines  each row's rate and ratio
    losses     the rows that miss a target, trail a peer, take more memory or are less accurate
    chart      a bar for each row, drawn in docs/benchmarks/RUN.svg
"""

import argparse
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path

from bench import report
from bench.chart import bar_chart
from bench.results import Result, Run, matching

PAGES = ["docs/performance.md", "README.md"]
BLOCK = re.compile(
    r"^(<!-- bench: (?!end)([^\n]*) -->\n)((?:(?!<!-- bench:).)*)(<!-- bench: end -->)?", re.M | re.S
)


def ratio(result: Result) -> str:
    peer = result.peer()
    return f"{result.ratios()[peer]:.2f}" if peer else ""


COLUMNS: dict[str, Callable[[Result], str]] = {
    "Row": lambda result: f"`{result.name}`",
    "Work": lambda result: result.work,
    "Raddle": lambda result: report.rate(result) or report.duration(result.seconds),
    "Of copy": report.copy_share,
    "Peer": lambda result: result.peer() or "",
    "Ratio": ratio,
    "Target": lambda result: report.target(result) + (", **missed**" if result.is_met() is False else ""),
    "Peak MiB, ours / peer's": report.memory,
    "Error, ours / peer's": report.errors,
}


def markdown_table(headings: list[str], rows: list[list[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines)


def results_table(run: Run, headings: list[str]) -> str:
    """Leaves out the columns that are empty."""
    filled = [heading for heading in headings if any(map(COLUMNS[heading], run.results.values()))]
    return markdown_table(
        filled, [[COLUMNS[heading](at) for heading in filled] for at in run.results.values()]
    )


def device_of(run: Run) -> str:
    """Such as 'NVIDIA H200; NVRTC 13.0'."""
    return run.machine["device"].partition(" (")[2].removesuffix(")")


def summary(run: Run) -> str:
    machine = run.machine
    facts = [device_of(run), f"`{machine['dtype']}`", f"PyTorch {machine['torch']}"]
    facts += [f"{machine['threads']} threads"] if machine["device"].startswith("cpu") else []
    copying = f" It copies at {machine['copy rate']}." if "copy rate" in machine else ""
    return f"{'; '.join(facts)}.{copying}\n{report.mean(run)}\n"


def losses(run: Run) -> str:
    tables = [
        markdown_table([heading, ""], [[f"`{name}`", words] for name, words in rows.items()])
        for heading, rows in report.losses(run).items()
    ]
    return "\n".join(tables) or "No row loses.\n"


def selection(run: Run, patterns: list[str]) -> Run:
    if not patterns:
        return run
    names = matching([*run.results, *run.failures], patterns)
    results = {name: run.results[name] for name in names if name in run.results}
    return Run(run.machine, results, {name: why for name, why in run.failures.items() if name in names})


def rendered(root: Path) -> dict[Path, str]:
    """What each page and each chart should hold."""
    folder = root / "docs" / "benchmarks"
    files: dict[Path, str] = {}

    def figures(page: Path, kind: str = "", name: str = "", *patterns: str) -> str:
        run = selection(Run.load(folder / f"{name}.json"), list(patterns))
        match kind:
            case "summary":
                return summary(run)
            case "table":
                return results_table(run, list(COLUMNS))
            case "headlines":
                return results_table(run, ["Row", "Work", "Raddle", "Peer", "Ratio"])
            case "losses":
                return losses(run)
            case "chart":
                path, title = folder / f"{name}.svg", device_of(run).partition(";")[0]
                chart = bar_chart(title, list(run.results.values()))
                if files.setdefault(path, chart) != chart:
                    raise ValueError(f"two charts of the run '{name}' have different rows")
                return (
                    f"![Ratios against the fastest peer on {title}]({os.path.relpath(path, page.parent)})\n"
                )
        raise ValueError(f"{page}: '{kind}' is no kind of figures. See --help.")

    def filled(page: Path) -> str:
        def block(found: re.Match[str]) -> str:
            if found[4] is None:
                raise ValueError(f"{page}: no end follows {found[1].strip()}")
            return f"{found[1]}\n{figures(page, *found[2].split())}\n{found[4]}"

        return BLOCK.sub(block, page.read_text())

    pages = {root / page: filled(root / page) for page in PAGES}
    return files | pages


def merge(paths: list[Path]) -> Run:
    """Later rows replace earlier ones. The first run describes the machine."""
    merged, *others = map(Run.load, paths)
    for path, other in zip(paths[1:], others, strict=True):
        if device_of(other) != device_of(merged):
            raise ValueError(f"{path} is from {device_of(other)}, and {paths[0]} from {device_of(merged)}")
        merged.results = {name: at for name, at in merged.results.items() if name not in other.failures}
        merged.failures = {name: why for name, why in merged.failures.items() if name not in other.results}
        merged.results |= other.results
        merged.failures |= other.failures
    return merged


def main(words: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="python3 -m bench.publish", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add(
        "--keep",
        nargs="+",
        metavar=("RUN", "FILE"),
        help="first make the run RUN from files that --json wrote",
    )
    add("--check", action="store_true", help="change nothing, and fail if a page or a chart is out of date")
    add("--root", type=Path, default=Path(__file__).resolve().parents[1], help="the checkout")
    arguments = parser.parse_args(words)
    if arguments.keep and (len(arguments.keep) < 2 or arguments.check):
        parser.error("--keep takes a name and at least one file, and does not go with --check")
    try:
        if arguments.keep:
            name, *files = arguments.keep
            (arguments.root / "docs" / "benchmarks").mkdir(exist_ok=True)
            merge(list(map(Path, files))).save(arguments.root / "docs" / "benchmarks" / f"{name}.json")
        wanted = rendered(arguments.root)
    except (ValueError, OSError) as error:
        print(f"publish: {error}", file=sys.stderr)
        return 2
    stale = [path for path, text in wanted.items() if not path.exists() or path.read_text() != text]
    for path in stale:
        print(f"{path} is out of date" if arguments.check else f"wrote {path}")
        if not arguments.check:
            path.write_text(wanted[path])
    return int(arguments.check and bool(stale))


if __name__ == "__main__":
    sys.exit(main())
