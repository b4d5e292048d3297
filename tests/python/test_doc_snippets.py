"""The code in the README and the manual. test_c_example.py has the C page's."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from support import run_python

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
CONDA_HEADERS = Path(os.environ.get("CONDA_PREFIX", "/absent")) / "include"
# What a page's C++ takes from the program around it.
USUAL_CONTEXT = """
    #include <raddle/raddle.h>
    #include <raddle/kernel.h>
    namespace rd = raddle;
    namespace rk = raddle::kernel;
    extern rd::Tensor x, w, grid;
    extern rd::Device device;
    void draw_frame();
    bool user_cancelled();"""
RENDERERS = {
    "vulkan.md": """
        #include <vulkan/vulkan.h>
        #include <raddle/vulkan.h>
        void frame(VkInstance instance, VkPhysicalDevice physical_device, VkDeviceCreateInfo create_info,
                   VkDevice device, uint32_t family, VkQueue queue, VkCommandBuffer commands, VkFence fence,
                   float time)""",
    "webgpu.md": """
        #include <webgpu.h>
        #include <raddle/webgpu.h>
        void frame(WGPUInstance instance, WGPUAdapter adapter, WGPUDevice device, WGPUQueue queue,
                   WGPUCommandBuffer commands, float time)""",
}
NEEDS_HARDWARE = re.compile(r'"cuda|"hip|cutensor')


def snippets(page, language):
    """Each block, after the number of its first line."""
    text = page.read_text()
    blocks = re.finditer(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    return [(text.count("\n", 0, block.start(1)) + 1, block[1]) for block in blocks]


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if snippets(page, language)], ids=lambda page: page.name
    )


@pages_with("cpp")
def test_the_cpp_compiles(page):
    if page.name == "webgpu.md" and not (CONDA_HEADERS / "webgpu.h").exists():
        pytest.skip("webgpu.h is not installed")
    source = USUAL_CONTEXT
    for line, block in snippets(page, "cpp"):
        if block.startswith("inline "):
            assert any(
                header.read_text().endswith(block) for header in (ROOT / "examples" / "kernels").glob("*.h")
            )
            continue
        includes = "".join(re.findall(r"^#include.*\n", block, re.MULTILINE))
        statements = re.sub(r"^#include.*", "", block, flags=re.MULTILINE)
        function = RENDERERS.get(page.name, f"void line_{line}()")
        source += f'\n{includes}{function} {{\n#line {line} "{page.name}"\n{statements}}}'
    command = [
        "c++",
        "-std=c++20",
        "-fsyntax-only",
        f"-I{ROOT}/include",
        f"-idirafter{CONDA_HEADERS}",
        "-xc++",
        "-",
    ]
    compiled = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    assert compiled.returncode == 0, compiled.stderr


@pages_with("python")
def test_the_python_runs_unless_it_needs_a_card(page, tmp_path):
    blocks = [block for _, block in snippets(page, "python")]
    for block in blocks:
        compile(block, page.name, "exec")
    runnable = [block for block in blocks if not NEEDS_HARDWARE.search(block)]
    script = "\n".join([f"import os; os.chdir({str(tmp_path)!r})", *runnable, "print('done')"])
    assert run_python(script, RADDLE_DEVICE="cpu").count("done") == 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
