"""A folder includes only the folders above it, and the library's clients only its public headers."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
LAYERS = [
    "core",
    "ir",
    "lang",
    "codegen",
    "runtime",
    "kernels",
    "tune",
    "fusion",
    "ops",
    "io",
    "interop",
    "insight",
]
CLIENTS = ["include", "bindings", "cli", "examples", "bench"]


def includes_of(folder):
    """Each (file, header) under the folder."""
    files = [path for path in (ROOT / folder).rglob("*") if path.suffix in (".h", ".cpp", ".cu")]
    pattern = re.compile(r'^\s*#\s*(?:include|define HWY_TARGET_INCLUDE)\s*["<]([^">]+)', re.MULTILINE)
    return [(path, header) for path in files for header in pattern.findall(path.read_text())]


def test_every_source_folder_has_a_layer():
    assert sorted(path.name for path in (ROOT / "src").iterdir() if path.is_dir()) == sorted(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_includes_only_those_above_it(layer):
    forbidden = [*LAYERS[LAYERS.index(layer) + 1 :], ".."]
    includes = includes_of(f"src/{layer}")
    assert includes
    assert [(path, header) for path, header in includes if header.split("/")[0] in forbidden] == []


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_includes_only_public_headers(client):
    def is_internal(path, header):
        source = ROOT / "src"
        return (source / header).is_file() or source in (path.parent / header).resolve().parents

    assert [(path, header) for path, header in includes_of(client) if is_internal(path, header)] == []
