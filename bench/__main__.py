"""Times Raddle beside its peers, and prints each row as it is measured."""

import argparse
import sys
import traceback
from pathlib import Path

from bench.launch import Workers, limit_peers
from bench.report import HEADING, conclusion, table_row
from bench.results import Run, Settings, matching, one_line


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    models = Path(__file__).resolve().parents[1] / "build" / "bench-models"
    add = parser.add_argument
    add("--device", metavar="D", help="cpu, cuda:0, vulkan:0, ... (default: the fastest)")
    add("--only", nargs="+", metavar="NAME", help="these rows, or groups such as matmul, sum and attention")
    add("--skip", nargs="+", metavar="NAME", default=[], help="leave out these rows or groups")
    add("--json", type=Path, metavar="FILE", help="also write the results there, after each row")
    add("--no-compile", action="store_true", help="leave torch.compile out of the peers")
    add("--warm-up-jobs", type=int, default=0, metavar="N", help="first compile the rows in N processes")
    add("--rounds", type=int, default=7, metavar="N", help="samples for each median (default: 7)")
    add("--tokens", type=int, default=128, metavar="N", help="tokens to decode (default: 128)")
    add("--generate", type=Path, metavar="FILE", help="the generate program (default: the module's build's)")
    add("--models", type=Path, default=models, metavar="FOLDER", help="where seeded checkpoints are kept")
    add("--timeout", type=float, default=600, metavar="SECONDS", help="give up on a row after this long")
    add("--verbose", action="store_true", help="show where a row failed")
    arguments = parser.parse_args()
    if arguments.rounds < 1 or arguments.tokens < 2 or arguments.timeout <= 0:
        parser.error("--rounds and --timeout must be positive, and --tokens at least 2")
    if arguments.warm_up_jobs < 0:
        parser.error("--warm-up-jobs must not be negative")
    return arguments


def run_rows(
    names: list[str], workers: Workers, run: Run, copy_rate: float, arguments: argparse.Namespace
) -> None:
    for name in names:
        try:
            result = run.results[name] = workers.ask("run_row", name, row=name)
            if result.moved_bytes and copy_rate:
                result.copy_share = result.moved_bytes / result.seconds / copy_rate
            print(table_row(result), flush=True)
        except Exception as error:
            run.failures[name] = one_line(error)
            print(f"{name:<28} FAILED: {one_line(error)}", flush=True)
            if arguments.verbose:
                traceback.print_exception(error)
        if arguments.json:
            run.save(arguments.json)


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
    limit_peers()
    workers = Workers(settings, arguments.warm_up_jobs)
    try:
        machine, kernel_rows, other_rows = workers.ask("describe")
        names = kernel_rows + other_rows
        skipped = matching(names, arguments.skip)
        chosen = [name for name in (matching(names, arguments.only or names)) if name not in skipped]
        kernels = [name for name in chosen if name in kernel_rows]
        if arguments.warm_up_jobs:
            workers.warm_up(kernels)
        copy_rate = workers.ask("copy_rate")
    except (ValueError, RuntimeError, ImportError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 2
    run = Run(machine | ({"copy rate": f"{copy_rate / 1e9:.0f} GB/s"} if copy_rate else {}))
    print(", ".join(f"{key} {value}" for key, value in run.machine.items()))
    print(
        f"A ratio is the peer's time over Raddle's. Of two figures, the first is Raddle's.\n\n{HEADING}",
        flush=True,
    )
    run_rows(kernels, workers, run, copy_rate, arguments)
    workers.end_helpers()
    run_rows([name for name in chosen if name not in kernels], workers, run, copy_rate, arguments)
    print(conclusion(run), flush=True)
    return int(bool(run.failures))


if __name__ == "__main__":
    sys.exit(main())
