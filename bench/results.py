"""What a run asks for, what a row finds, and how the table shows it."""

from dataclasses import dataclass, field
from pathlib import Path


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
    target: float | None  # The ratio to reach.
    target_peer: str | None = None  # The peer that the target is set against, if not the fastest.
    amount: float = 0  # The work in one call, in the unit's numerator.
    unit: str = ""
    error: float | None = None  # From float64, relative to the largest element.
    copy_share: float | None = None  # Its rate of bytes over the device's copy rate.
    notes: list[str] = field(default_factory=list)

    def peer(self) -> str | None:
        if self.target_peer in self.peers:
            return self.target_peer
        return min(self.peers, key=self.peers.__getitem__, default=None)

    def ratios(self) -> dict[str, float]:
        """Above 1, Raddle is the faster."""
        return {peer: seconds / self.seconds for peer, seconds in self.peers.items()}


COLUMNS = "{:<20} {:<30} {:>9} {:>15} {:>7}  {:<17} {:>9} {:>7} {:>7}  {}"
HEADING = COLUMNS.format("row", "work", "raddle", "", "of copy", "peer", "", "ratio", "target", "").rstrip()


def duration(seconds: float) -> str:
    factor, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{seconds * factor:.4g} {unit}"


def table_row(result: Result) -> str:
    """One line against the target's peer, and one more for the other peers and the notes."""
    ratios, peer = result.ratios(), result.peer()
    rate = f"{result.amount / result.seconds:.4g} {result.unit}" if result.amount else ""
    comparison = ["", "", "", "", "no peer"]
    if peer is not None:
        comparison = [peer, duration(result.peers[peer]), f"{ratios[peer]:.2f}x", "", ""]
        if result.target is not None:
            comparison[3:] = [f"{result.target:g}x", "met" if ratios[peer] >= result.target else "MISSED"]
    share = f"{result.copy_share:.2f}" if result.copy_share else ""
    line = COLUMNS.format(result.name, result.work, duration(result.seconds), rate, share, *comparison)
    others = [
        f"{name} {duration(result.peers[name])} ({ratios[name]:.2f}x)" for name in ratios if name != peer
    ]
    details = "; ".join(others + result.notes)
    return f"{line}\n{'':<23}{details}" if details else line


def one_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
