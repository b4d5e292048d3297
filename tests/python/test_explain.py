"""What `explain` says will run is what runs."""

import json
import shutil
import subprocess

import pytest

import raddle as rd
from support import fusion

pytestmark = pytest.mark.usefixtures("fused")


def ready(*shape):
    x = rd.ones(shape)
    rd.eval(x)
    return x


def groups_of(x, **options):
    return json.loads(rd.explain(x, format="json", **options))["groups"]


def test_it_has_the_groups_that_then_run_and_runs_none(device):
    x, w, bias = ready(24, 40), ready(40, 48), ready(48)

    def build():
        return rd.tanh(x @ w + bias) @ w.T

    unrelated, y = rd.exp(bias), build()
    launches = rd.stats()["kernels_launched"]
    first, second = groups_of(y)
    text = rd.explain(y)
    assert rd.stats()["kernels_launched"] == launches
    assert (first["operations"], second["operations"], second["after"]) == (
        "matmul + add + tanh",
        "matmul",
        [1],
    )
    assert (first["bytes_read"], first["bytes_written"]) == (4 * (24 * 40 + 40 * 48 + 48), 4 * 24 * 48)
    assert first["flops"] == second["flops"] == 2 * 24 * 40 * 48
    for group in (first, second):
        assert all(group[field] in text for field in ("operations", "variant", "basis", "ends_because"))

    rd.eval(y, unrelated)
    assert rd.explain(y).endswith("waits for no kernel.\n")
    with rd.Profile() as profile:
        rd.eval(build())
    expected = {(group["operations"], group["variant"]) for group in (first, second)}
    assert {(row.operations, row.variant) for row in profile.rows} == expected


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda x: rd.exp(x) @ x, "reads its result from memory"),
        (lambda x: rd.sum(x @ x, axis=1), "reduces along rows"),
        (lambda x: x @ x + x.T @ x, "another product"),
        (lambda x: rd.exp(x[0]) * x, "broadcasts it"),
        (lambda x: (x @ x)[:3] + 1, "a part of its result"),
        (lambda x: rd.cumulative_sum(x, axis=1) + 1, "no fused steps"),
        (lambda x: x + 1, "nothing that is queued reads"),
    ],
)
def test_it_says_why_fusion_stopped(cpu, build, reason):
    assert reason in groups_of(build(ready(200, 200)))[0]["ends_because"]


def test_fusion_that_is_off_is_a_reason(cpu):
    with fusion(False):
        assert "fusion is turned off" in rd.explain(rd.exp(ready(3) + 1))


def test_it_says_whether_trials_have_decided(cpu, tmp_path):
    folder, x = rd.cache_dir(), ready(3001, 700)
    rd.set_cache_dir(tmp_path)
    try:
        with rd.Stream():
            total = rd.sum(x, axis=0)
            assert "trials" in groups_of(total)[0]["basis"]
            rd.eval(total)
            assert groups_of(rd.sum(x, axis=0))[0]["basis"] == "tuned earlier"
    finally:
        rd.set_cache_dir(folder)


def test_the_ir_and_the_source(device):
    (group,) = groups_of(rd.tanh(ready(50)), ir=True, source=True)
    (kernel,) = group["code"]
    assert "= tanh %" in kernel["ir"]
    marks = {
        "cuda": "__global__",
        "hip": "amdgpu",
        "vulkan": "SPIR-V",
        "webgpu": "@compute",
        "metal": "kernel void",
    }
    marks["cpu"] = "define void" if "LLVM" in device.info().compiler[:4] else ""
    assert marks.get(device.runtime_name, "") in kernel["source"]
    assert "= tanh %" in rd.explain(rd.tanh(ready(50)), ir=True)
    assert "= tanh %" not in rd.explain(rd.tanh(ready(50)))


def test_graphviz_draws_it(cpu):
    if not shutil.which("dot"):
        pytest.skip("Graphviz is not installed")
    x = ready(200, 200)
    graph = rd.explain(rd.exp(x) @ x + rd.sum(x), format="dot")
    drawn = json.loads(
        subprocess.run(["dot", "-Tjson"], input=graph.encode(), capture_output=True, check=True).stdout
    )
    names = [node["name"] for node in drawn["objects"]]
    edges = {(names[edge["tail"]], names[edge["head"]]) for edge in drawn["edges"]}
    assert edges == {("group1", "group2"), ("group2", "group3")} | {
        ("tensor0", f"group{i}") for i in (1, 2, 3)
    }
    with pytest.raises(ValueError, match="'text', 'json' or 'dot'"):
        rd.explain(x, format="png")
