"""What the package and its pages say about themselves."""

import re
from pathlib import Path

import pytest

import raddle as rd

ROOT = Path(__file__).parents[2]


def test_the_wheel_has_the_librarys_version():
    assert f'\nversion = "{rd.__version__}"\n' in (ROOT / "pyproject.toml").read_text()


@pytest.mark.full_on_software
def test_the_documented_examples_run(device):
    if device not in rd.devices():
        pytest.skip("the examples are sized for a real device")
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.DOTALL)
    assert len(examples) >= 4
    names = {}
    for example in examples:
        if "cuda" not in example or device.name == "cuda:0":
            exec(example, names)


@pytest.mark.parametrize(
    "page", sorted((ROOT / "docs" / "operations").glob("*.md")), ids=lambda path: path.stem
)
def test_each_familys_example_runs(cpu, page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
    assert "assert" in example
    exec(example, {})
