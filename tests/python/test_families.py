"""A program links, and a build compiles, only the families of operations that it needs."""

import functools
import os
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FAMILIES = re.search(r"set\(raddle_families ([^)]*)", (ROOT / "cmake" / "families.cmake").read_text())[
    1
].split()

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="this reads the output of GNU's tools")


def list_sources(families):
    script = ROOT / "tests" / "families" / "list_sources.cmake"
    return subprocess.run(
        ["cmake", f"-DRADDLE_FAMILIES={families}", "-P", script], capture_output=True, text=True
    )


@functools.cache
def sources_for(families):
    return set(list_sources(families).stderr.strip().split(";"))


@functools.cache
def callees():
    """For each source, those that define what it uses."""
    objects = Path(os.environ["RADDLE_BIN"]).parent / "src" / "CMakeFiles" / "raddle.dir"
    names = [f"{source}.o" for source in sources_for("all")]
    listing = subprocess.run(
        ["nm", "-AgP", *names], cwd=objects, capture_output=True, text=True, check=True
    ).stdout
    rows = re.findall(r"^(.*)\.o: (\S+) ([UTDBR])", listing, re.MULTILINE)
    homes = {symbol: source for source, symbol, kind in rows if kind != "U"}
    result = defaultdict(set)
    for source, symbol, kind in rows:
        if kind == "U" and symbol in homes:
            result[source].add(homes[symbol])
    return result


@pytest.mark.parametrize("family", ["", *FAMILIES])
def test_a_build_of_one_family_has_all_that_it_calls(family):
    sources = sources_for(family)
    assert sources_for("") <= sources < sources_for("all")
    assert (sources == sources_for("")) == (family == "")
    assert {(source, callee) for source in sources for callee in callees()[source] - sources} == set()


def test_an_unknown_family_is_refused():
    result = list_sources("fft;fourier")
    assert result.returncode != 0
    assert "no family 'fourier'" in result.stderr


def test_a_program_links_only_the_families_that_it_uses():
    programs = Path(os.environ["RADDLE_BIN"])
    assert "0.25" in subprocess.run([programs / "two_families"], capture_output=True, text=True).stdout
    linked = set(re.findall(r"(\w+\.cpp)\.o\)", (programs / "two_families.map").read_text()))
    # An archive knows its members by their last names.
    allowed = {Path(source).name for source in sources_for("activation;softmax")} - {"ctc_loss.cpp"}
    assert {"activation.cpp", "softmax.cpp"} <= linked <= allowed
