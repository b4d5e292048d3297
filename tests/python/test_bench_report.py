"""How the benchmarks judge a row, and how their figures reach the docs."""

import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT))

from bench import publish, report  # noqa: E402
from bench.results import Result, Run  # noqa: E402

MACHINE = {"device": "cuda:0 (A card; NVRTC)", "dtype": "bfloat16", "torch": "2", "threads": "1"}


def row(name="row", ratio=1.0, **fields):
    return Result(name, "work", 1.0, {"slow": 9.0, "fast": ratio}, is_kernel=True, **fields)


def run_of(*results, machine=MACHINE):
    return Run(machine, {result.name: result for result in results})


@pytest.mark.parametrize(
    ("fields", "is_met"),
    [
        ({}, None),
        ({"target": 1}, True),
        ({"target": 1.1}, False),
        ({"target": 2, "target_peer": "slow"}, True),
        ({"target": 1, "copy_target": 0.85, "copy_share": 0.8}, False),
        ({"target": 1.3, "copy_target": 0.9, "copy_share": 0.95, "either_target": True}, True),
        ({"target": 1, "shortfalls": ["it compiles"]}, False),
    ],
)
def test_targets(fields, is_met):
    assert row(**fields).is_met() is is_met


def test_the_conclusion_has_the_mean_against_the_fastest_peers_and_every_kind_of_loss():
    run = run_of(
        row("ahead", 8, target=1, target_peer="slow"),
        row("missing", 0.5, target=1),
        row("large", 2, peak_bytes=2 << 20, peer_peak_bytes={"fast": 1 << 20, "slow": 9 << 20}),
        row("rough", 2, error=2e-3, peer_errors={"fast": 1e-3, "slow": 9e-3}),
        Result("no_kernel", "work", 1.0, {"peer": 100.0}),
    )
    assert "Over 4 kernel rows, the geometric mean against the fastest peer is 2.00." in report.conclusion(
        run
    )
    assert [list(rows) for rows in report.losses(run).values()] == [["missing"], ["large"], ["rough"]]


@pytest.fixture
def checkout(tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "README.md").write_text("<!-- bench: headlines card a. -->\n<!-- bench: end -->\n")
    blocks = [f"<!-- bench: {kind} card -->\nold\n<!-- bench: end -->\n" for kind in ("table", "chart")]
    (tmp_path / "docs/performance.md").write_text("Prose.\n".join(["", *blocks]))
    run_of(row("a", 0.5), row("a_b", 3)).save(tmp_path / "first.json")
    return tmp_path


def keep(checkout, *files):
    return publish.main(
        ["--root", str(checkout), "--keep", "card", *(str(checkout / file) for file in files)]
    )


def test_pages_and_charts_follow_the_latest_rows(checkout):
    run_of(row("a", 1.25)).save(checkout / "second.json")
    assert keep(checkout, "first.json", "second.json") == 0
    page, readme = (checkout / "docs/performance.md").read_text(), (checkout / "README.md").read_text()
    assert page.count("Prose.") == 2 and "old" not in page and "(benchmarks/card.svg)" in page
    assert "| `a` | work | 1 s | fast | 1.25 |" in readme and "a_b" in page and "a_b" not in readme
    words = set(ElementTree.parse(checkout / "docs/benchmarks/card.svg").getroot().itertext())
    assert words >= {"A card", "a", "1.25", "a_b", "3.00"}

    assert publish.main(["--root", str(checkout), "--check"]) == 0
    (checkout / "README.md").write_text(readme.replace("1.25", "1.26"))
    assert publish.main(["--root", str(checkout), "--check"]) == 1


@pytest.mark.parametrize(
    ("readme", "complaint"),
    [
        (
            "<!-- bench: table card -->\nProse.\n<!-- bench: table card -->\n<!-- bench: end -->",
            "no end follows",
        ),
        ("<!-- bench: pie card -->\n<!-- bench: end -->", "no kind of figures"),
        ("<!-- bench: table card c -->\n<!-- bench: end -->", "no row is called 'c'"),
        ("<!-- bench: table other -->\n<!-- bench: end -->", "other.json"),
    ],
)
def test_a_bad_comment_changes_no_page(checkout, capsys, readme, complaint):
    (checkout / "README.md").write_text(readme)
    assert keep(checkout, "first.json") == 2
    assert complaint in capsys.readouterr().err
    assert "old" in (checkout / "docs/performance.md").read_text()


def test_runs_of_two_devices_are_not_merged(checkout, capsys):
    run_of(row(), machine=MACHINE | {"device": "cuda:0 (Another; NVRTC)"}).save(checkout / "second.json")
    assert keep(checkout, "first.json", "second.json") == 2
    assert "is from Another" in capsys.readouterr().err


def test_the_docs_have_the_kept_figures():
    assert publish.main(["--check"]) == 0
