"""What a run asks for, what a row finds, and how a run is kept as JSON."""

import dataclasses
import json
import statistics
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# Raddle counts whole blocks, which are up to a sixteenth larger, and PyTorch the bytes that were asked for.
BLOCK_ROUNDING = 17 / 16
MEMORY_SLACK = 64 << 10
# Errors vary a little with the order of a sum.
ERROR_SLACK = 1.05


@dataclass(frozen=True)
class Settings:
    device: str | None
    compile: bool  # Whether torch.compile is among the peers.
    rounds: int
    tokens: int
    generate: Path | None
    models: Path
    timeout: float


@dataclass
class Result:
    name: str
    work: str
    seconds: float  # Raddle's median, for one call or one token.
    peers: dict[str, float]  # The same for each peer.
    target: float | None = None  # The ratio to reach.
    target_peer: str | None = None  # The peer that the target is set against, if not the fastest.
    copy_target: float | None = None  # The share of the copy rate to reach.
    either_target: bool = False  # Reaching one of the two is enough.
    is_kernel: bool = False  # It counts toward the geometric mean.
    amount: float = 0  # The work in one call, in the unit's numerator.
    unit: str = ""
    moved_bytes: int = 0  # In one call, if memory is what bounds it.
    copy_share: float | None = None  # The rate of those over the device's copy rate.
    error: float | None = None  # The norm of the difference from float64, over float64's norm.
    peer_errors: dict[str, float] = field(default_factory=dict)
    peak_bytes: int | None = None  # The most that one call allocates, with its result.
    peer_peak_bytes: dict[str, int] = field(default_factory=dict)
    shortfalls: list[str] = field(default_factory=list)  # Missed targets that are not times.
    notes: list[str] = field(default_factory=list)

    def fastest(self, among: Iterable[str]) -> str | None:
        return min(among, key=self.peers.__getitem__, default=None)

    def peer(self) -> str | None:
        return self.target_peer if self.target_peer in self.peers else self.fastest(self.peers)

    def ratios(self) -> dict[str, float]:
        """Above 1, Raddle is the faster."""
        return {peer: seconds / self.seconds for peer, seconds in self.peers.items()}

    def best_ratio(self) -> float | None:
        """Against the fastest peer."""
        return min(self.ratios().values(), default=None)

    def peer_error(self) -> float | None:
        return self.peer_errors.get(self.fastest(self.peer_errors) or "")

    def peer_peak(self) -> int | None:
        return self.peer_peak_bytes.get(self.fastest(self.peer_peak_bytes) or "")

    def is_met(self) -> bool | None:
        """None if it has no target that the run could judge."""
        peer, reached = self.peer(), []
        if self.target is not None and peer is not None:
            reached.append(self.ratios()[peer] >= self.target)
        if self.copy_target is not None and self.copy_share is not None:
            reached.append(self.copy_share >= self.copy_target)
        if self.shortfalls:
            return False
        return (any if self.either_target else all)(reached) if reached else None

    def takes_more_memory(self) -> bool:
        theirs = self.peer_peak()
        if self.peak_bytes is None or theirs is None:
            return False
        return self.peak_bytes > theirs * BLOCK_ROUNDING + MEMORY_SLACK

    def is_less_accurate(self) -> bool:
        theirs = self.peer_error()
        return self.error is not None and theirs is not None and self.error > theirs * ERROR_SLACK


def geometric_mean(results: Iterable[Result]) -> tuple[float, int] | None:
    """Of the kernel rows' ratios against their fastest peers, and how many there are."""
    ratios = [ratio for result in results if result.is_kernel and (ratio := result.best_ratio())]
    return (statistics.geometric_mean(ratios), len(ratios)) if ratios else None


def rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: rounded(item) for key, item in value.items()}
    return float(f"{value:.4g}") if isinstance(value, float) else value


@dataclass
class Run:
    machine: dict[str, str]
    results: dict[str, Result] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        """A line for each row, without the fields that are at their defaults."""
        defaults = dataclasses.asdict(Result("", "", 0, {}))

        def line(result: Result) -> str:
            fields = rounded(dataclasses.asdict(result))
            kept = {key: value for key, value in fields.items() if key == "peers" or value != defaults[key]}
            return json.dumps(kept, separators=(",", ":"))

        rows = ",\n".join(map(line, self.results.values()))
        head = f'"machine":{json.dumps(self.machine)},\n"failures":{json.dumps(self.failures)}'
        path.write_text(f'{{{head},\n"rows":[\n{rows}\n]}}\n')

    @staticmethod
    def load(path: Path) -> "Run":
        try:
            stored = json.loads(path.read_text())
            results = {row["name"]: Result(**row) for row in stored["rows"]}
            return Run(stored["machine"], results, stored["failures"])
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{path} is not what --json writes: {one_line(error)}") from error


def matching(names: list[str], wanted: list[str]) -> list[str]:
    """A pattern names a row or a group of rows. With a full stop after it, it names the row alone."""
    chosen = []
    for pattern in wanted:
        found = [name for name in names if f"{name}_".startswith(f"{pattern}_") or f"{name}." == pattern]
        if not found:
            raise ValueError(f"no row is called '{pattern}'. Choose from {', '.join(names)}.")
        chosen += found
    return list(dict.fromkeys(chosen))


def one_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
