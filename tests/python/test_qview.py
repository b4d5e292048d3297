"""The quantum workbench: its states against Qiskit's, its complaints, its picture and its window."""

import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageGrab

import support

qasm2 = pytest.importorskip("qiskit.qasm2")
random_circuit = pytest.importorskip("qiskit.circuit.random").random_circuit
quantum_info = pytest.importorskip("qiskit.quantum_info")

QVIEW = Path(os.environ.get("RADDLE_BIN", "")).resolve() / "qview"
CIRCUITS = Path(__file__).parents[2] / "examples" / "qview" / "circuits"
HEADER = 'OPENQASM 2.0;\ninclude "qelib1.inc";\n'

pytestmark = [
    pytest.mark.skipif(not QVIEW.exists(), reason="qview is not built"),
    pytest.mark.skipif(
        not any(name.startswith("vulkan") for name in support.device_names()),
        reason="RADDLE_TEST_DEVICES names no GPU that has Vulkan",
    ),
]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    if os.environ.get("RADDLE_VULKAN_VALIDATION") == "1":
        # The layer writes its complaints to standard output.
        monkeypatch.setenv("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation")


def qview(*arguments):
    return subprocess.run([QVIEW, *map(str, arguments)], capture_output=True, text=True, timeout=300)


def saved(source):
    Path("c.qasm").write_bytes(source if isinstance(source, bytes) else source.encode())
    return "c.qasm"


def succeed(*arguments):
    done = qview(*arguments)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def state_of(*arguments):
    assert succeed(*arguments, "--state", "state") == ""
    return np.fromfile("state", np.complex64)


def complaint(*arguments):
    done = qview(*arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    return done.stderr


def reference(source, steps=None):
    circuit = qasm2.loads(source, custom_instructions=qasm2.LEGACY_CUSTOM_INSTRUCTIONS)
    circuit.remove_final_measurements()
    circuit.data = circuit.data[:steps]
    return quantum_info.Statevector(circuit)


def assert_matches_qiskit(source):
    np.testing.assert_allclose(state_of(saved(source)), reference(source).data, rtol=0, atol=3e-6)


@pytest.mark.parametrize("name", ["ghz", "qft", "grover"])
def test_the_built_in_circuits(name):
    source = (CIRCUITS / f"{name}.qasm").read_text()
    state = state_of("--example", name.upper())
    np.testing.assert_allclose(state, reference(source).data, rtol=0, atol=3e-6)
    np.testing.assert_allclose(state_of("--example", name, "--step", 3), reference(source, 3).data, atol=1e-6)
    assert name != "grover" or abs(state[0b10110]) > 0.99


def test_every_library_gate_with_its_global_phase(rng):
    lines = [f"U({a}, {b}, {c}) q[{k}];" for k, (a, b, c) in enumerate(rng.uniform(0, 3, (6, 3)))]
    gates = [gate for gate in qasm2.LEGACY_CUSTOM_INSTRUCTIONS if gate.name != "delay"]
    assert len(gates) > 40
    for gate in gates:
        angles = ["2"] if gate.name == "u0" else map(str, rng.uniform(-4, 4, gate.num_params))
        qubits = (f"q[{k}]" for k in rng.permutation(6)[: gate.num_qubits])
        lines.append(f"{gate.name}({', '.join(angles)}) {', '.join(qubits)};")
    assert_matches_qiskit(HEADER + "qreg q[6];\n" + "\n".join(lines) + "\nCX q[4], q[1];")


@pytest.mark.parametrize(("qubits", "depth"), [(1, 9), (7, 8), (13, 4)])
def test_what_qiskit_exports_and_the_bloch_vectors(qubits, depth):
    source = qasm2.dumps(random_circuit(qubits, depth, max_operands=min(qubits, 4), seed=qubits))
    assert_matches_qiskit(source)
    state = reference(source)
    axes = [quantum_info.Pauli(axis) for axis in "XYZ"]
    expected = [[state.expectation_value(axis, [k]).real for axis in axes] for k in range(qubits)]
    lines = [line.split() for line in succeed("c.qasm", "--bloch").splitlines()]
    assert [line[0] for line in lines] == [f"q[{k}]" for k in range(qubits)]
    np.testing.assert_allclose([list(map(float, line[1:])) for line in lines], expected, atol=1e-5)


LANGUAGE = f"""// Überlagerung
{HEADER}
qreg a[2]; qreg b[2]; creg c[2]; qreg none[0];
opaque unused(x) p;
gate nothing p {{ }}
gate inner(x, y) p, q {{ rx(-x^2 + y / 2 * 3) p; barrier p, q; crz(2^-y^2 - 1 - x) q, p; }}
gate outer(x) p, q {{ inner(sin(x), cos(x) * tan(.3)) q, p; inner(ln(x), sqrt(exp(1e-1))) p, q;
  nothing() p; }}
h a;  // one for each
outer(pi / 3) a, b;
barrier a, b[0];
cry(1.5E+0) a[1],
    b;
measure a -> c;"""


def test_the_language():
    assert_matches_qiskit(LANGUAGE)


@pytest.mark.parametrize(
    "source",
    [
        b"\xef\xbb\xbf" + LANGUAGE.replace("\n", "\r\n").encode(),
        LANGUAGE.replace("\n", "\r").replace(" ", "\t").encode("latin-1"),
        LANGUAGE.replace("OPENQASM 2.0;", "") + "// no end of line",
    ],
    ids=["windows", "old", "no version"],
)
def test_other_ways_to_save_a_file(source):
    np.testing.assert_allclose(state_of(saved(source)), reference(LANGUAGE).data, atol=3e-6)


def test_included_files_and_own_versions_of_library_gates():
    Path("folder").mkdir()
    Path("folder/own.inc").write_text("gate swap a, b { x a; }")
    Path("folder/c.qasm").write_text(HEADER + 'include "own.inc"; qreg q[2]; swap q[1], q[0];')
    assert state_of("folder/c.qasm").tolist() == [0, 0, 1, 0]


def test_measurements_collapse_and_conditions_follow_them():
    teleport = saved(
        HEADER
        + """qreg q[3]; creg c[2];
        u3(1, 2, 3) q[0]; h q[1]; cx q[1], q[2]; cx q[0], q[1]; h q[0];
        measure q[0] -> c[0]; measure q[1] -> c[1];
        if (c == 2) x q[2]; if (c == 1) z q[2]; if (c == 3) y q[2]; if (c == 4) h q[2];
        reset q[0]; reset q[1];"""
    )
    sent = reference(HEADER + "qreg q[3]; u3(1, 2, 3) q[2];").data
    seeds = {np.argmax(abs(state_of(teleport, "--seed", seed, "--step", 7))) % 4: seed for seed in range(8)}
    assert len(seeds) == 4
    for seed in seeds.values():
        assert abs(np.vdot(sent, state_of(teleport, "--seed", seed))) == pytest.approx(1, abs=1e-5)


DOUBLING = "gate g0 a { }" + "".join(f"gate g{k + 1} a {{ g{k} a; g{k} a; }}" for k in range(80))
NESTED = "gate g0 a { }" + "".join(f"gate g{k + 1} a {{ g{k} a; }}" for k in range(999))
MISTAKES = {
    "hadamard q[0];": "the gate hadamard is not defined",
    "h q[0]\nh q[1];": "expected ';' before 'h'",
    "h q[2];": r"q\[2\] is out of range",
    "h q[0.5];": "0.5 is not a whole number",
    "h c[0];": "c is not a quantum register",
    "cx q[0];": "cx takes 2 qubits, not 1",
    "cx q[0], q;": "cx is given the same qubit twice",
    "rx q[0];": "rx takes 1 angle, not 0",
    "rx(theta) q[0];": "theta is not a parameter",
    "rx(π) q[0];": "only comments may hold other characters than ASCII",
    "gate g(x) a { rx(1 / x) a; } g(0) q[0];": "an angle of rx is not a finite number",
    "gate g a { g a; }": "the gate g is not defined",
    "gate g a { h b; }": "b is not a qubit of g",
    "gate g a, a { }": "a is named twice",
    "gate g a { } gate g a { }": "the gate g is already defined",
    "gate g a { h a;": "expected a gate or '}', but the file ends",
    "opaque g a; g q[0];": "g is opaque",
    "qreg r[3]; cx q, r;": "the registers differ in size",
    "creg q[1];": "there is already a register q",
    "measure q -> c[0];": "measure needs as many bits as qubits",
    'include "absent.inc";': "there is no file absent.inc",
    'include "c.qasm': "the quotation mark is not closed",
    "qreg r[29];": r"r\[29\] makes too many qubits: the most is 30",
    f"qreg r[{10**30}];": "10+ is too large",
    f"rx({'(' * 9999}) q[0];": "the expression is nested more than 200 deep",
    NESTED: "the gates are nested more than 200 deep",
    DOUBLING + "g80 q[0];": "the circuit expands to more than",
}


@pytest.mark.parametrize("line", MISTAKES, ids=range(len(MISTAKES)))
def test_a_bad_line_gets_its_number_and_the_cause(line):
    source = f"{HEADER}// a comment\n\nqreg q[2]; creg c[2];\n{line}\n".replace("\n", "\r\n")
    assert re.match(f"qview: c.qasm: line 6: {MISTAKES[line]}", complaint(saved(source), "--bloch"))


def test_other_refusals():
    for source, cause in {
        "": "the circuit has no qubits",
        "OPENQASM 3.0;": "line 1: this is OpenQASM 3.0",
        "qreg q[1]; h q;": 'Add: include "qelib1.inc";',
        'include "c.qasm";': "more than 100 files are included",
        HEADER.encode("utf-16"): "this is not UTF-8",
        # More than any binding of Vulkan's can show.
        "qreg q[30];": "30 qubits are too many. Their state takes 8192 MiB",
    }.items():
        assert cause in complaint(saved(source), "--bloch")
    assert "absent.qasm: No such file" in complaint("absent.qasm", "--bloch")
    assert "this is a folder" in complaint(".", "--bloch")
    assert "--step must be from 0 to 28" in complaint("--step", 29, "--bloch")
    assert "cannot write the screenshot" in complaint("--screenshot", "absent/picture.png")
    assert "--screenshot FILE.png needs no display" in complaint()
    assert "would lose the circuit" in complaint("c.qasm", "--screenshot", "./c.qasm")
    assert Path("c.qasm").read_text() == "qreg q[30];"


def bars_in(picture, count):
    """The height and the colour of each bar."""
    chart = np.asarray(picture.convert("RGB"), int)[395:630, 72:1074]
    columns = chart[:, ((np.arange(count) + 0.5) / count * chart.shape[1]).astype(int)]
    return (np.ptp(columns, axis=-1) > 45).sum(0), columns[-40]


def test_the_picture_shows_the_amplitudes_and_their_phases():
    source = HEADER + "qreg q[2]; ry(1) q[0]; ry(2) q[1]; cz q[0], q[1];"
    assert succeed(saved(source), "--screenshot", "picture.png") == ""
    heights, colours = bars_in(Image.open("picture.png"), 4)
    sizes = abs(reference(source).data)
    np.testing.assert_allclose(heights / heights.max(), sizes / sizes.max(), atol=0.03)
    # Blue is positive, and orange negative.
    assert (colours[:, 2] > colours[:, 0]).tolist() == [True, True, True, False]


def test_the_picture_of_a_large_state_keeps_a_lone_amplitude():
    assert (
        succeed(saved(HEADER + "qreg q[14]; x q[13]; x q[0]; x q[2];"), "--screenshot", "picture.png") == ""
    )
    heights = bars_in(Image.open("picture.png"), 1002)[0]
    assert {*np.flatnonzero(heights > 200)} in [{500}, {501}, {500, 501}, {501, 502}]


@pytest.fixture
def display(monkeypatch):
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("Xvfb or xdotool was not found")
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1440x900x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        name = f":{server.stdout.readline().strip()}"
        monkeypatch.setenv("DISPLAY", name)
        yield name
        server.terminate()


def xdotool(words):
    return subprocess.run(
        ["xdotool", *words.split()], capture_output=True, text=True, timeout=60
    ).stdout.strip()


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_the_window_follows_keys_and_the_mouse(display):
    def shows(title):
        eventually(lambda: xdotool("search --name qview$ getwindowname") == f"{title} - qview")

    def has_bars(*expected):
        eventually(
            lambda: (*np.flatnonzero(bars_in(ImageGrab.grab(xdisplay=display), 32)[0] > 100),) == expected
        )

    with subprocess.Popen([QVIEW], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as program:
        try:
            shows("QFT, step 28 of 28")
            xdotool(
                "search --name qview$ windowmove 0 0 windowfocus --sync mousemove 125 24 sleep 0.5 click 1"
            )
            shows("GHZ, step 6 of 11")
            has_bars(0, 31)
            xdotool("key Home Right Right")
            shows("GHZ, step 2 of 11")
            has_bars(0, 3)
            # The first angle's slider, at 2 pi.
            xdotool("mousemove 1400 95 sleep 0.5 click 1")
            has_bars(0)
            xdotool("search --name qview$ windowsize 1000 700 key space")
            shows("GHZ, step 6 of 11")
            xdotool("key Escape")
            assert (program.communicate(timeout=60)[0], program.returncode) == ("", 0)
        finally:
            program.kill()
