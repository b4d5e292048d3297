"""Rewrites the tables of docs/support.md from logs of `pytest --log-operations`.

A runtime that no log mentions keeps its column, since one machine seldom has every device.
"""

import argparse
import re
from collections import defaultdict
from pathlib import Path

PAGE = Path(__file__).resolve().parents[1] / "docs" / "support.md"
START = "<!-- scripts/support_table.py writes what follows. -->\n"
RUNTIMES = ["cpu", "cuda", "vulkan", "webgpu", "hip", "metal"]
SHORT_NAMES = {
    "bool": "b",
    **{f"int{bits}": f"i{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"u{bits}" for bits in (8, 16, 32, 64)},
    "float8_e4m3fn": "e4m3",
    "float8_e5m2": "e5m2",
    "bfloat16": "bf16",
    **{f"float{bits}": f"f{bits}" for bits in (16, 32, 64)},
    **{f"complex{bits}": f"c{bits}" for bits in (64, 128)},
}
INTEGERS = [short for name, short in SHORT_NAMES.items() if "int" in name]

# For each runtime and operation, the short names of dtypes.
Table = dict[str, dict[str, set[str]]]


def empty_table() -> Table:
    return defaultdict(lambda: defaultdict(set))


def read_logs(paths: list[Path]) -> Table:
    table = empty_table()
    for path in paths:
        for line in path.read_text().splitlines():
            operation, dtype, runtime = line.split()
            table[runtime][operation].add(SHORT_NAMES[dtype])
    return table


def read_page(text: str) -> Table:
    table = empty_table()
    runtimes: list[str] = []
    for line in text.splitlines():
        first, *cells = (cell.strip() for cell in line.strip("|").split("|"))
        if first == "Operation":
            runtimes = cells
        for operation in re.findall(r"`([\w.]+)`", first):
            for runtime, cell in zip(runtimes, cells, strict=False):
                table[runtime][operation] = set(cell.replace("ints", " ".join(INTEGERS)).split())
    return table


def cell_of(dtypes: set[str]) -> str:
    return " ".join(short for short in SHORT_NAMES.values() if short in dtypes).replace(
        " ".join(INTEGERS), "ints"
    )


def render(table: Table) -> str:
    runtimes = [runtime for runtime in RUNTIMES if runtime in table]
    # Operations that ran with the same dtypes share a row.
    modules: dict[str, dict[tuple[str, ...], list[str]]] = defaultdict(lambda: defaultdict(list))
    for operation in sorted({operation for runtime in runtimes for operation in table[runtime]}):
        cells = tuple(cell_of(table[runtime][operation]) for runtime in runtimes)
        if any(cells):
            modules[f"rd.{operation}".rpartition(".")[0]][cells].append(f"`{operation}`")
    lines = []
    for module, rows in sorted(modules.items()):
        lines += ["", f"## {module}", "", f"| Operation | {' | '.join(runtimes)} |"]
        lines.append("|---" * (len(runtimes) + 1) + "|")
        lines += [f"| {', '.join(names)} | {' | '.join(cells)} |" for cells, names in rows.items()]
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path, nargs="+")
    parser.add_argument("--page", type=Path, default=PAGE)
    arguments = parser.parse_args()
    head, _, tables = arguments.page.read_text().partition(START)
    arguments.page.write_text(head + START + render(read_page(tables) | read_logs(arguments.logs)))


if __name__ == "__main__":
    main()
