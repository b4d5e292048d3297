"""What the parent asks of the worker. Only the worker imports PyTorch, which takes seconds."""

from bench.results import Result, Settings


def describe(settings: Settings) -> tuple[dict[str, str], list[str]]:
    from bench import worker

    return worker.describe(settings)


def run_row(name: str, settings: Settings) -> Result:
    from bench import worker

    return worker.run_row(name, settings)
