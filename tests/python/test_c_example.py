"""The C page's example. tests/c has the interface's own tests."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LIBRARIES = Path(os.environ.get("RADDLE_BIN", "")).resolve().parent / "lib"


@pytest.mark.skipif(not any(LIBRARIES.glob("libraddle_c.*")), reason="libraddle_c was not found")
def test_it_compiles_as_c99_and_runs(tmp_path):
    [source] = re.findall(r"```c\n(.*?)```", (ROOT / "docs" / "c.md").read_text(), re.DOTALL)
    (tmp_path / "program.c").write_text(source)
    flags = ["-std=c99", "-pedantic-errors", f"-I{ROOT}/include", f"-L{LIBRARIES}", f"-Wl,-rpath,{LIBRARIES}"]
    subprocess.run(["cc", "program.c", *flags, "-lraddle_c"], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "a.out"], text=True) == "29\n"
