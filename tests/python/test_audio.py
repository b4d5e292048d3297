"""`rd.audio`'s signal processing against PyTorch, SciPy and transformers."""

import numpy as np
import pytest
import scipy.signal
import torch
from transformers import WhisperFeatureExtractor, audio_utils

import raddle as rd
from support import VIEWS, check, combinations, draw, operand, place, sized

FrontEnd = rd.audio.FrontEnd
PRECISIONS = [rd.float32, rd.float64]
TOLERANCE = {rd.float32: 2e-6, rd.float64: 1e-14}
SMALL = FrontEnd(sample_rate=8000, n_fft=64, hop_length=24, n_mels=10)


def assert_near(actual, expected, tolerance):
    __tracebackhide__ = True
    assert actual.shape == tuple(expected.shape)
    expected = np.asarray(expected)
    np.testing.assert_allclose(np.asarray(actual), expected, rtol=0, atol=tolerance * np.abs(expected).max())


@combinations(
    limit=3,
    kind=["hann", "hamming", "blackman", "bartlett", "rectangular"],
    length=[1, 8, 9],
    periodic=[True, False],
    dtype=[*PRECISIONS, rd.float16],
)
def test_windows(device, kind, length, periodic, dtype):
    expected = scipy.signal.get_window(kind, length, fftbins=periodic)
    check(rd.audio.window(kind, length, periodic=periodic, dtype=dtype), expected, dtype, ulps=4, scale=1)


def test_pad_or_trim(device, rng):
    x, values = operand(rng, (2, 5), rd.float32, "flipped")
    check(rd.audio.pad_or_trim(x, 3), values[:, :3])
    check(rd.audio.pad_or_trim(x, 8), np.pad(values, [(0, 0), (0, 3)]))


@combinations(
    limit=4,
    on_software=1,
    framing=[(32, 8, 32), (25, 10, 20), (40, 50, None)],
    pad_mode=["reflect", "constant", "circular", None],
    view=VIEWS,
    normalized=[False, True],
    dtype=PRECISIONS,
)
def test_stft(device, rng, framing, pad_mode, view, normalized, dtype):
    n_fft, hop, length = framing
    x, values = operand(rng, (2, 150), dtype, view)
    window, weights = operand(rng, (length,), dtype, view) if length else (None, np.ones(n_fft))
    options = {"center": pad_mode is not None, "pad_mode": pad_mode or "reflect", "normalized": normalized}
    expected = torch.stft(
        torch.tensor(values), n_fft, hop, length, torch.tensor(weights), return_complex=True, **options
    )
    assert_near(rd.audio.stft(x, n_fft, hop, window=window, **options), expected, TOLERANCE[dtype])


@pytest.mark.filterwarnings("ignore:The length of signal is shorter")
@combinations(
    limit=4,
    on_software=1,
    framing=[(32, 8), (25, 10)],
    center=[True, False],
    length=[None, 50, 200],
    normalized=[False, True],
    dtype=PRECISIONS,
)
def test_istft(device, rng, framing, center, length, normalized, dtype):
    n_fft, hop = framing
    weights = draw(rng, (n_fft - 4 if center and length != 200 else n_fft,), dtype, 0.5, 1)
    shape = (2, n_fft // 2 + 1, 9)
    values = draw(rng, shape, dtype) + 1j * draw(rng, shape, dtype)
    spectrum = place(values, rd.complex64 if dtype == rd.float32 else rd.complex128)
    options = {"center": center, "normalized": normalized, "length": length}
    expected = torch.istft(torch.tensor(values), n_fft, hop, len(weights), torch.tensor(weights), **options)
    assert_near(
        rd.audio.istft(spectrum, n_fft, hop, window=place(weights, dtype), **options),
        expected,
        TOLERANCE[dtype],
    )


@pytest.mark.parametrize("n_fft", [400, 20000])
def test_istft_undoes_stft(cpu, rng, n_fft):
    x, values = operand(rng, (2, 1, 50000), rd.float32)
    window = rd.audio.window("hann", n_fft)
    assert_near(
        rd.audio.istft(rd.audio.stft(x, n_fft, window=window), n_fft, window=window, length=50000),
        values,
        1e-5,
    )


def test_samples_that_no_window_reaches_are_zero(cpu):
    spectrum = rd.audio.stft(rd.ones(16), 4, 6, center=False)
    check(rd.audio.istft(spectrum, 4, 6, center=False), np.arange(16) % 6 < 4, rd.float32, ulps=4)


def reference_filters(at):
    f_max = at.f_max or at.sample_rate / 2
    norm = "slaney" if at.normalize_filters else None
    return audio_utils.mel_filter_bank(
        at.n_fft // 2 + 1, at.n_mels, at.f_min, f_max, at.sample_rate, norm, at.mel_scale
    )


@combinations(limit=2, mel_scale=["slaney", "htk"], normalize_filters=[True, False], dtype=PRECISIONS)
def test_mel_filters(device, mel_scale, normalize_filters, dtype):
    at = FrontEnd(
        sample_rate=22050,
        n_fft=512,
        n_mels=40,
        f_min=30,
        f_max=9000,
        mel_scale=mel_scale,
        normalize_filters=normalize_filters,
    )
    assert_near(rd.audio.mel_filters(at, dtype=dtype), reference_filters(at).T, 10 * TOLERANCE[dtype])


def reference_spectrum(values, at):
    weights = torch.tensor(scipy.signal.get_window(at.window, at.win_length or at.n_fft))
    bins = torch.stft(
        torch.tensor(values),
        at.n_fft,
        at.hop_length,
        len(weights),
        weights,
        at.center,
        at.pad_mode,
        return_complex=True,
    )
    return bins.abs().numpy() ** at.power


@combinations(
    limit=3,
    on_software=1,
    power=[2, 1, 0.6],
    n_fft=[64, 45],
    center=[True, False],
    view=VIEWS,
    dtype=PRECISIONS,
)
def test_power_spectrum(device, rng, power, n_fft, center, view, dtype):
    at = SMALL.replace(power=power, n_fft=n_fft, win_length=40, window="hamming", center=center)
    # A constant signal's spectrum is mostly rounding error, which a power below 1 magnifies.
    x, values = operand(rng, (2, 200), dtype, "contiguous" if view == "broadcast" and power < 1 else view)
    assert_near(rd.audio.power_spectrum(x, at), reference_spectrum(values, at), 10 * TOLERANCE[dtype])


def test_power_spectrum_of_long_frames(cpu, rng):
    at = FrontEnd(n_fft=20000, hop_length=7000)
    x, values = operand(rng, (30000,), rd.float32)
    assert_near(rd.audio.power_spectrum(x, at), reference_spectrum(values, at), 1e-5)


@combinations(
    limit=2,
    on_software=0,
    logarithm=["natural", "decibels"],
    dtype=[rd.float32, rd.float64, rd.bfloat16, rd.int16],
)
def test_log_mel(device, rng, logarithm, dtype):
    at = SMALL.replace(logarithm=logarithm, mel_scale="htk", floor=1e-3, offset=2, scale=0.5)
    x, values = operand(rng, (2, 200), dtype)
    energy = np.maximum(reference_filters(at).T @ reference_spectrum(values.astype(np.float64), at), 1e-3)
    expected = np.log(energy) if logarithm == "natural" else 10 * np.log10(energy)
    assert_near(rd.audio.log_mel(x, at), (expected + 2) / 2, 1e-5)


@combinations(on_software=1, n_mels=[80, 128], view=["contiguous", "misaligned"])
def test_whispers_features_equal_transformers(device, rng, n_mels, view):
    length = sized(device, simulated=1000, cpu=480000, software=16000)
    # A fade into silence reaches the dynamic range, which each signal has for itself.
    values = draw(rng, (2, length), rd.float32) * np.linspace(1, -0.3, length).clip(0) ** 4 * [[0.3], [0.01]]
    expected = WhisperFeatureExtractor(feature_size=n_mels)(
        list(values), sampling_rate=16000, padding="longest"
    )
    x = place(values, rd.float32, view)
    features = rd.audio.log_mel(x) if n_mels == 80 else rd.audio.log_mel(x, FrontEnd.whisper(n_mels))
    np.testing.assert_allclose(np.asarray(features), np.stack(expected.input_features), rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"drop_last_frame": True},
        {"center": False},
        {"n_fft": 45, "pad_mode": "edge"},
        {"hop_length": 100},
        {"pad_mode": "circular"},
    ],
    ids=str,
)
@pytest.mark.parametrize("length", [20, 600, 611])
def test_a_stream_equals_the_whole(cpu, rng, changes, length):
    at = SMALL.replace(**changes)
    x, _ = operand(rng, (2, length), rd.float32)
    parts, done = [], 0
    for arrived in [*range(16, length, 16), length]:
        ready = at.frames(length) if arrived == length else at.settled_frames(arrived)
        kept = min(at.first_sample(done), arrived)
        parts.append(
            rd.audio.log_mel(
                x[:, kept:arrived], at, first_frame=done, frame_count=ready - done, first_sample=kept
            )
        )
        done = ready
    np.testing.assert_allclose(
        np.concatenate(parts, -1), np.asarray(rd.audio.log_mel(x, at)), rtol=0, atol=1e-5
    )


def test_the_last_frame_alone(cpu, rng):
    x, _ = operand(rng, (240,), rd.float32)
    last = rd.audio.power_spectrum(x, SMALL, first_frame=10)
    np.testing.assert_array_equal(last, rd.audio.power_spectrum(x, SMALL)[:, 10:])


@pytest.mark.parametrize(
    ("shape", "expected"), [((0,), (80, 0)), ((2, 100), (2, 80, 0)), ((0, 800), (0, 80, 5))]
)
def test_no_frames(device, shape, expected):
    assert np.asarray(rd.audio.log_mel(rd.zeros(shape))).shape == expected


def test_a_front_end_prints_its_fields():
    assert "'dynamic_range': 8.0" in repr(FrontEnd.whisper())


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: rd.audio.window("kaiser", 4), ValueError, "window: the window is 'hann'"),
        (lambda: rd.audio.window("hann", -1), ValueError, "window: "),
        (
            lambda: rd.audio.stft(rd.ones(8), 16, center=False),
            ValueError,
            r"stft: the signal, \[8\], is too short",
        ),
        (lambda: rd.audio.stft(rd.ones(8), 4, 0), ValueError, "stft: n_fft and hop_length"),
        (lambda: rd.audio.stft(rd.ones(8), 4, window=rd.ones(5)), ValueError, "stft: the window"),
        (lambda: rd.audio.stft(rd.ones(8, dtype=rd.complex64), 4), TypeError, "stft: needs a real signal"),
        (lambda: rd.audio.istft(rd.ones((3, 2)), 4), TypeError, "istft: needs a complex"),
        (
            lambda: rd.audio.istft(rd.ones((4, 2), dtype=rd.complex64), 4),
            ValueError,
            r"istft: .*\[..., 3, frames\]",
        ),
        (lambda: rd.audio.log_mel(rd.ones(())), ValueError, "log_mel: needs a signal"),
        (
            lambda: rd.audio.log_mel(rd.ones(800), frame_count=6),
            ValueError,
            "log_mel: 800 samples have 5 frames",
        ),
        (
            lambda: rd.audio.log_mel(rd.ones(800), first_sample=10),
            ValueError,
            "log_mel: frame 0 needs the samples from 0",
        ),
        (lambda: rd.audio.log_mel(rd.ones(800), FrontEnd(win_length=401)), ValueError, "log_mel: win_length"),
        (lambda: rd.audio.mel_filters(FrontEnd(f_min=9000)), ValueError, "mel_filters: .*f_min < f_max"),
        (lambda: FrontEnd(mel_scale="bark"), ValueError, "mel_scale is 'slaney' or 'htk'"),
    ],
)
def test_refusals(cpu, call, error, message):
    with pytest.raises(error, match=message):
        call()
