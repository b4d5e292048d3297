"""`rd.audio.load` on files that Python's wave module, SciPy and soundfile wrote."""

import os
import re
import struct
import sys
import threading
import wave

import numpy as np
import pytest
import scipy.io.wavfile
import soundfile

import raddle as rd
from support import run_python

pytestmark = pytest.mark.usefixtures("cpu")


def tones(rate, seconds=1.0, hertz=(440, 1000)):
    """`[samples, channels]`."""
    return 0.5 * np.sin(2 * np.pi * np.arange(round(rate * seconds))[:, None] / rate * hertz)


def assert_refused(path, cause):
    with pytest.raises(OSError, match=f"load: {re.escape(str(path))}: .*{cause}"):
        rd.audio.load(path)


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_integer_wav(tmp_path, rng, width):
    half = 1 << (8 * width - 1)
    values = rng.integers(-half, half, (1001, 3))
    stored = (values + (half if width == 1 else 0)).astype("<i8")
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((3, width, 11025, 0, "NONE", ""))
        file.writeframes(stored[..., None].view(np.uint8)[..., :width].tobytes())
    samples, rate = rd.audio.load(tmp_path / "a.wav", mono=False)
    assert (rate, samples.dtype) == (11025, rd.float32)
    np.testing.assert_allclose(np.asarray(samples), values.T / half, rtol=0, atol=1e-7)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float_wav_is_not_clipped(tmp_path, dtype):
    values = (4 * tones(8000)[:, 0]).astype(dtype)
    scipy.io.wavfile.write(tmp_path / "a.wav", 8000, values)
    np.testing.assert_array_equal(rd.audio.load(tmp_path / "a.wav")[0], values.astype(np.float32))


FORMATS = [
    ("WAV", "PCM_16"),
    ("WAVEX", "PCM_24"),
    ("AIFF", "PCM_16"),
    ("FLAC", "PCM_24"),
    ("OGG", "VORBIS"),
    ("OGG", "OPUS"),
]


@pytest.mark.parametrize(("container", "encoding"), FORMATS)
def test_formats_are_mixed_down(device, tmp_path, container, encoding):
    values = tones(48000, 1.5)
    soundfile.write(tmp_path / "a", values, 48000, encoding, format=container)
    samples, rate = rd.audio.load(tmp_path / "a")
    assert (rate, samples.device, samples.shape) == (48000, device, (72000,))
    assert np.std(np.asarray(samples) - values.mean(1)) < (0.02 if container == "OGG" else 1e-4)


@pytest.mark.parametrize(("source", "target"), [(44100, 16000), (8000, 16000), (96000, 22050), (3000, 48000)])
@pytest.mark.parametrize("mono", [True, False])
def test_resampling(tmp_path, source, target, mono):
    soundfile.write(tmp_path / "a.wav", tones(source, 2), source, "FLOAT")
    samples, rate = rd.audio.load(tmp_path / "a.wav", target, mono=mono)
    expected = tones(target, 2).mean(1) if mono else tones(target, 2).T
    assert (rate, samples.shape) == (target, expected.shape)
    middle = slice(target // 4, -target // 4)
    np.testing.assert_allclose(np.asarray(samples)[..., middle], expected[..., middle], rtol=0, atol=1e-3)


def test_resampling_removes_what_would_alias(tmp_path):
    soundfile.write(tmp_path / "a.wav", tones(48000, hertz=[9000]), 48000, "FLOAT")
    assert np.abs(np.asarray(rd.audio.load(tmp_path / "a.wav", 16000)[0])[1000:-1000]).max() < 1e-4


@pytest.mark.parametrize("rate", [None, 16000])
def test_a_file_with_no_samples(tmp_path, rate):
    soundfile.write(tmp_path / "a.wav", np.zeros((0, 2)), 8000)
    assert rd.audio.load(tmp_path / "a.wav", rate)[0].shape == (0,)


@pytest.mark.parametrize("length", [0, 0x7FFFF000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF])
def test_a_wav_that_was_written_to_a_pipe(tmp_path, length):
    soundfile.write(tmp_path / "a.wav", tones(8000), 8000)
    content = bytearray((tmp_path / "a.wav").read_bytes())
    struct.pack_into("<I", content, 4, min(length + 36, 0xFFFFFFFF))
    struct.pack_into("<I", content, content.index(b"data") + 4, length)
    (tmp_path / "b.wav").write_bytes(content)
    np.testing.assert_array_equal(rd.audio.load(tmp_path / "b.wav")[0], rd.audio.load(tmp_path / "a.wav")[0])


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.ogg"])
def test_reading_from_a_pipe(tmp_path, name):
    soundfile.write(tmp_path / name, tones(44100), 44100)
    os.mkfifo(tmp_path / "pipe")
    writer = threading.Thread(
        target=(tmp_path / "pipe").write_bytes, args=[(tmp_path / name).read_bytes()], daemon=True
    )
    writer.start()
    np.testing.assert_array_equal(rd.audio.load(tmp_path / "pipe")[0], rd.audio.load(tmp_path / name)[0])
    writer.join()


@pytest.mark.parametrize(("container", "encoding"), FORMATS)
def test_a_file_that_is_cut_off(tmp_path, rng, container, encoding):
    soundfile.write(tmp_path / "whole", rng.uniform(-0.5, 0.5, (48000, 2)), 48000, encoding, format=container)
    content = (tmp_path / "whole").read_bytes()
    for size in [
        30,
        100,
        len(content) // 2,
        len(content) - 5,
        *([content.rindex(b"OggS")] if container == "OGG" else []),
    ]:
        (tmp_path / "cut").write_bytes(content[:size])
        assert_refused(tmp_path / "cut", "cut off")


def test_what_is_not_audio(tmp_path):
    assert_refused(tmp_path / "missing.wav", "No such file")
    assert_refused(tmp_path, "not a regular file")
    (tmp_path / "a.wav").write_bytes(b"")
    assert_refused(tmp_path / "a.wav", "empty")
    for content in [b"x", b"Dear reader,\n" * 100, b"RIFF\x04\0\0\0WEBP"]:
        (tmp_path / "a.wav").write_bytes(content)
        assert_refused(tmp_path / "a.wav", "not audio")


def test_a_bad_rate(tmp_path):
    with pytest.raises(ValueError, match="load: the rate must be"):
        rd.audio.load(tmp_path / "a.wav", 0)


@pytest.mark.skipif(sys.platform != "linux", reason="LD_LIBRARY_PATH is Linux's")
@pytest.mark.parametrize(
    ("file", "package"), [("libsndfile.so.1", "libsndfile1"), ("libsoxr.so.0", "libsoxr0")]
)
def test_a_library_that_does_not_open_is_named(tmp_path, file, package):
    soundfile.write(tmp_path / "a.wav", tones(8000), 8000)
    (tmp_path / file).write_text("no library" * 100)
    source = f"""
        try:
            rd.audio.load("{tmp_path}/a.wav", 16000, device="cpu")
        except OSError as error:
            print(error)
    """
    search = os.pathsep.join([str(tmp_path), os.environ.get("LD_LIBRARY_PATH", str(tmp_path))])
    assert f"apt install {package}" in run_python(source, LD_LIBRARY_PATH=search)
