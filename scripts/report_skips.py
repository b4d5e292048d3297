"""Counts the skipped tests in a folder of JUnit reports, by their reasons."""

import argparse
import re
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

EXPECTED = Path(__file__).resolve().parents[1] / "tests" / "expected_skips.txt"


def skip_reasons(folder: Path) -> Counter[str]:
    reasons: Counter[str] = Counter()
    for report in folder.glob("*.xml"):
        for skipped in ElementTree.parse(report).iter("skipped"):
            # GoogleTest puts the file and the line first.
            message = re.sub(r"\A.*:\d+\n", "", skipped.get("message", ""))
            reasons[" ".join(message.split())] += 1
    return reasons


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--strict", action="store_true", help=f"fail on a reason that {EXPECTED.name} lacks")
    arguments = parser.parse_args()
    patterns = [line for line in EXPECTED.read_text().splitlines() if line and not line.startswith("#")]
    unexpected = 0
    for reason, count in skip_reasons(arguments.folder).most_common():
        refused = arguments.strict and not any(re.search(pattern, reason) for pattern in patterns)
        unexpected += refused
        print(f"{'MUST NOT BE skipped' if refused else 'skipped'} {count:4}: {reason}")
    return int(unexpected > 0)


if __name__ == "__main__":
    sys.exit(main())
