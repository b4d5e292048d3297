"""write_seeds.py FOLDER: small valid inputs for each fuzzer, made by the formats' own libraries."""

import io
import itertools
import json
import sys
import tempfile
from pathlib import Path

import gguf
import numpy as np
import safetensors.numpy
import soundfile

from test_generate_quant import add_tokenizer
from test_tokenizer import STYLES, TEXTS

ROOT = Path(__file__).parents[2]
ARRAYS = {"a": np.ones((2, 3), np.float32), "b": np.array(True), "c": np.zeros((0, 2), np.int16)}


def written(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def small_tokenizer(make):
    content = json.loads(make().to_str())
    model = content["model"]
    model["merges"] = model["merges"][:4]
    needed = {part for pair in model["merges"] for part in (*pair, "".join(pair))} | {"<unk>", "<s>", "</s>"}
    model["vocab"] = {spelling: number for spelling, number in model["vocab"].items() if spelling in needed}
    return json.dumps(content, separators=(",", ":"))


def gguf_file(tokenizer, pre):
    with tempfile.NamedTemporaryFile() as file:
        writer = gguf.GGUFWriter(file.name, "llama")
        for size in (
            "context_length",
            "block_count",
            "embedding_length",
            "feed_forward_length",
            "head_count",
        ):
            getattr(writer, f"add_{size}")(32 if "length" in size else 1)
        writer.add_layer_norm_rms_eps(1e-5)
        add_tokenizer(writer, tokenizer, pre)
        kind = gguf.GGMLQuantizationType.Q8_0
        writer.add_tensor(
            "token_embd.weight", gguf.quantize(np.ones((2, 32), np.float32), kind), raw_dtype=kind
        )
        writer.add_tensor("rope_freqs.weight", np.ones(16, np.float32))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        return Path(file.name).read_bytes()


def seeds():
    tokenizers = [small_tokenizer(make) for make in STYLES.values()]
    odd = np.asfortranarray(ARRAYS["a"]).astype(">c8")
    return {
        "audio": [
            written(lambda file, kind=kind: soundfile.write(file, np.zeros(8), 8000, format=kind))
            for kind in ("WAV", "WAVEX", "RF64", "W64", "AIFF", "AU", "CAF", "FLAC", "OGG")
        ],
        "bundle": [(ROOT / "tests/python/data/format_1.bundle").read_bytes()[:-16], b"RADDLEBN\1" + bytes(7)],
        "einsum": ["ij,jk->ik", "(ab,bc),(cd,da)", "...ii->...i", "i->ii", "aα,α...b, bc ,c,->a..."],
        "gguf": [gguf_file(tokenizers[0], pre) for pre in (None, "llama-bpe")],
        "index": ['\ufeff{"metadata": {"total_size": 8},\r\n"weight_map": {"a": "shard.safetensors"}}'],
        "numpy": [
            *(written(lambda file, x=x: np.save(file, x)) for x in (odd, *ARRAYS.values())),
            *(
                written(lambda file, save=save: save(file, **ARRAYS))
                for save in (np.savez, np.savez_compressed)
            ),
        ],
        "qasm": [
            *(path.read_text() for path in (ROOT / "examples/qview/circuits").iterdir()),
            'OPENQASM 2.0; include "qelib1.inc"; qreg q[2]; creg c[2]; opaque o(t) a; barrier q; reset q;\n'
            "gate g(t) a, b { U(-t^2, sin(pi/2), ln(1e1)) a; CX a, b; } if (c == 1) g(.5) q[0], q[1];",
        ],
        "safetensors": [safetensors.numpy.save(ARRAYS, metadata) for metadata in (None, {"format": "np"})],
        "tokenizer": [f"{one}\0{text}" for one, text in zip(itertools.cycle(tokenizers), TEXTS)],
    }


for name, inputs in seeds().items():
    folder = Path(sys.argv[1], name)
    folder.mkdir(parents=True, exist_ok=True)
    for number, content in enumerate(inputs):
        (folder / f"seed-{number}").write_bytes(content if isinstance(content, bytes) else content.encode())
