"""How results are put into words, and how a run prints them."""

from bench.results import Result, Run, geometric_mean

MEAN_TARGETS = {"cuda": 1.25, "cpu": 1.1}
COLUMNS = "{:<28} {:<36} {:>9} {:>15} {:>7}  {:<17} {:>9} {:>7} {:>22}  {}"
HEADING = COLUMNS.format("row", "work", "raddle", "", "of copy", "peer", "", "ratio", "target", "").rstrip()


def duration(seconds: float) -> str:
    factor, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{seconds * factor:.4g} {unit}"


def rate(result: Result) -> str:
    return f"{result.amount / result.seconds:.4g} {result.unit}" if result.amount else ""


def copy_share(result: Result) -> str:
    return f"{result.copy_share:.2f}" if result.copy_share else ""


def target(result: Result) -> str:
    parts = [f"{result.target:g}x"] if result.target is not None else []
    parts += [f"{result.copy_target:g} of copy"] if result.copy_target is not None else []
    return (" or " if result.either_target else " and ").join(parts)


def memory(result: Result) -> str:
    """Raddle's peak and PyTorch's, in MiB."""
    both = (result.peak_bytes, result.peer_peak())
    return " / ".join(f"{size / 2**20:.1f}" for size in both if size is not None)


def errors(result: Result) -> str:
    """Raddle's and the peer's."""
    both = (result.error, result.peer_error())
    return " / ".join(f"{error:.1e}" if error else "0" for error in both if error is not None)


def miss(result: Result) -> str:
    peer = result.peer()
    reached = [f"{result.ratios()[peer]:.3f}x {peer}"] if peer and result.target is not None else []
    reached += [f"{result.copy_share:.3f} of copy"] if result.copy_share and result.copy_target else []
    return "; ".join([f"{', '.join(reached)}, for a target of {target(result)}", *result.shortfalls])


def table_row(result: Result) -> str:
    """One line against the target's peer, and one more for the rest."""
    ratios, peer = result.ratios(), result.peer()
    comparison = [peer, duration(result.peers[peer]), f"{ratios[peer]:.2f}x"] if peer else ["no peer", "", ""]
    verdict = {True: "met", False: "MISSED", None: ""}[result.is_met()]
    ours = [duration(result.seconds), rate(result), copy_share(result)]
    line = COLUMNS.format(result.name, result.work, *ours, *comparison, target(result), verdict).rstrip()
    details = [f"peak MiB {memory(result)}"] if memory(result) else []
    details += [f"error {errors(result)}"] if errors(result) else []
    details += [
        f"{name} {duration(result.peers[name])} ({ratios[name]:.2f}x)" for name in ratios if name != peer
    ]
    details += result.shortfalls + result.notes
    return f"{line}\n{'':<31}{'; '.join(details)}" if details else line


def mean(run: Run) -> str:
    found = geometric_mean(run.results.values())
    if found is None:
        return "No kernel row had a peer."
    return f"Over {found[1]} kernel rows, the geometric mean against the fastest peer is {found[0]:.2f}."


def losses(run: Run) -> dict[str, dict[str, str]]:
    """For each way to lose, what to say of each row that does."""
    results = run.results.values()
    behind = [at for at in results if at.is_met() is not False and (at.best_ratio() or 1) < 1]
    found = {
        "Below target": {at.name: miss(at) for at in results if at.is_met() is False},
        "On target, but behind a peer": {at.name: f"{at.best_ratio():.3f}x" for at in behind},
        "More memory than PyTorch (MiB)": {at.name: memory(at) for at in results if at.takes_more_memory()},
        "A larger error than the peer's": {at.name: errors(at) for at in results if at.is_less_accurate()},
        "Failed": run.failures,
    }
    return {heading: rows for heading, rows in found.items() if rows}


def conclusion(run: Run) -> str:
    runtime = run.machine["device"].split()[0].partition(":")[0]
    goal = f" The target over all rows is {MEAN_TARGETS[runtime]}." if runtime in MEAN_TARGETS else ""
    lines = ["", mean(run) + goal]
    for heading, rows in losses(run).items():
        lines += ["", f"{heading}:", *(f"  {name:<28} {words}" for name, words in rows.items())]
    return "\n".join(lines)
