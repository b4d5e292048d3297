"""Times Raddle beside its peers, and prints each row as it is measured."""

import argparse
import dataclasses
import json
import multiprocessing
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from bench import launch
from bench.results import HEADING, Settings, one_line, table_row


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    models = Path(__file__).resolve().parents[1] / "build" / "bench-models"
    add = parser.add_argument
    add("--device", metavar="D", help="cpu, cuda:0, vulkan:0, ... (default: the fastest)")
    add("--only", nargs="+", metavar="NAME", help="these rows, or groups such as matmul, sum and attention")
    add("--skip", nargs="+", metavar="NAME", default=[], help="leave out these rows or groups")
    add("--json", type=Path, metavar="FILE", help="also write the results there, after each row")
    add("--no-compile", action="store_true", help="leave torch.compile out of the peers")
    add("--rounds", type=int, default=7, metavar="N", help="samples for each median (default: 7)")
    add("--tokens", type=int, default=128, metavar="N", help="tokens to decode (default: 128)")
    add("--generate", type=Path, metavar="FILE", help="the generate program (default: the module's build's)")
    add("--models", type=Path, default=models, metavar="FOLDER", help="where seeded checkpoints are kept")
    add("--timeout", type=float, default=600, metavar="SECONDS", help="give up on a row after this long")
    add("--verbose", action="store_true", help="show where a row failed")
    arguments = parser.parse_args()
    if arguments.rounds < 1 or arguments.tokens < 2 or arguments.timeout <= 0:
        parser.error("--rounds and --timeout must be positive, and --tokens at least 2")
    return arguments


def matching(names: list[str], wanted: list[str]) -> list[str]:
    chosen = []
    for pattern in wanted:
        found = [name for name in names if f"{name}_".startswith(f"{pattern}_")]
        if not found:
            raise ValueError(f"no row is called '{pattern}'. Choose from {', '.join(names)}.")
        chosen += found
    return list(dict.fromkeys(chosen))


def new_worker() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def main() -> int:
    arguments = parse_arguments()
    settings = Settings(
        device=arguments.device,
        compile=not arguments.no_compile,
        rounds=arguments.rounds,
        tokens=arguments.tokens,
        generate=arguments.generate,
        models=arguments.models,
        timeout=arguments.timeout,
    )
    worker = new_worker()
    try:
        machine, names = worker.submit(launch.describe, settings).result()
        skipped = matching(names, arguments.skip)
        chosen = [name for name in (matching(names, arguments.only or names)) if name not in skipped]
    except (ValueError, RuntimeError, ImportError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 2
    print(", ".join(f"{key} {value}" for key, value in machine.items()))
    print(f"A ratio is the peer's time over Raddle's.\n\n{HEADING}", flush=True)

    rows: list[dict[str, Any]] = []
    for name in chosen:
        try:
            result = worker.submit(launch.run_row, name, settings).result()
            rows.append(dataclasses.asdict(result) | {"peer": result.peer(), "ratios": result.ratios()})
            print(table_row(result), flush=True)
        except Exception as error:
            rows.append({"name": name, "failure": one_line(error)})
            print(f"{name:<20} FAILED: {one_line(error)}", flush=True)
            if arguments.verbose:
                traceback.print_exception(error)
            worker.shutdown()
            worker = new_worker()
        if arguments.json:
            arguments.json.write_text(json.dumps({"machine": machine, "rows": rows}, indent=2) + "\n")
    worker.shutdown()
    return int(any("failure" in row for row in rows))


if __name__ == "__main__":
    sys.exit(main())
