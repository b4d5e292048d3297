"""Decompositions against NumPy's and SciPy's, or where those are not unique, against their definitions."""

import concurrent.futures

import numpy as np
import pytest
import scipy.linalg

import raddle as rd
import support
from support import PART_OF, VIEWS, check, combinations, operand, place, rounded, run_python

DTYPES = [rd.float32, rd.complex64, rd.float64, rd.complex128]
# One matrix, a few, and many, at sizes on both sides of those where batches go at once.
SQUARES = [(5, 5), (1, 1), (2, 3, 7, 7), (70, 70), (2, 40, 40), (300, 3, 3), (0, 0), (0, 4, 4)]
MATRICES = [*SQUARES, (9, 4), (4, 9), (5, 3, 8), (6, 20, 7), (2, 80, 35), (33, 75), (1, 6), (0, 3), (2, 3, 0)]

on_solvers = pytest.mark.parametrize(
    "device", [name for name in support.device_names() if name.startswith(("cpu", "cuda"))], indirect=True
)
pytestmark = pytest.mark.usefixtures("device")


def values_of(x):
    return rounded(np.asarray(x), x.dtype)


def adjoint(x):
    return x.conj().mT


def assert_near(actual, expected, dtype, roundings=40):
    """Within so many roundings of the largest element, times the root of the size."""
    __tracebackhide__ = True
    assert actual.shape == expected.shape
    size = max(expected.shape[-2:], default=1)
    bound = roundings * support.EPSILON[dtype] * np.sqrt(size) * np.max(abs(expected), initial=0)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=bound)


def assert_orthonormal(columns, dtype):
    __tracebackhide__ = True
    gram = adjoint(columns) @ columns
    assert_near(gram, np.broadcast_to(np.eye(gram.shape[-1]), gram.shape), dtype)


def conditioned(rng, shape, dtype, view="contiguous"):
    """Singular values from 1 to 3, and a diagonal that calls for pivots."""
    left, right = (np.linalg.qr(support.draw(rng, shape, dtype))[0] for _ in range(2))
    values = rounded(left * rng.uniform(1, 3, shape[-1]) @ right, dtype)
    return place(values, dtype, view), values


@on_solvers
@combinations(2, 8, shape=MATRICES, dtype=DTYPES, view=VIEWS, full=[False, True])
def test_svd(rng, shape, dtype, view, full):
    x, values = operand(rng, shape, dtype, view)
    result, expected = rd.linalg.svd(x, full_matrices=full), np.linalg.svd(values, full_matrices=full)
    assert [part.shape for part in result] == [part.shape for part in expected]
    assert (result.U.dtype, result.S.dtype, result.Vh.dtype) == (dtype, PART_OF.get(dtype, dtype), dtype)
    u, s, vh = map(values_of, result)
    rank = s.shape[-1]
    assert_near(s, expected.S, dtype)
    assert_near(values_of(rd.linalg.svdvals(x)), expected.S, dtype)
    assert_near(u[..., :rank] * s[..., None, :] @ vh[..., :rank, :], values, dtype)
    assert_orthonormal(u, dtype)
    assert_orthonormal(adjoint(vh), dtype)
    check(x, values)


@on_solvers
@combinations(2, shape=[(60, 45), (5, 12, 8)], rank=[0, 3], dtype=DTYPES)
def test_a_deficient_matrix_has_orthonormal_vectors(rng, shape, rank, dtype):
    values = support.draw(rng, (*shape[:-1], rank), dtype) @ support.draw(rng, (rank, shape[-1]), dtype)
    x = place(values, dtype)
    u, _, vh = map(values_of, rd.linalg.svd(x, full_matrices=False))
    assert_orthonormal(u, dtype)
    assert_orthonormal(adjoint(vh), dtype)
    check(rd.linalg.matrix_rank(x), np.full(shape[:-2], rank), rd.int64)
    assert_near(values_of(rd.linalg.pinv(x)), np.linalg.pinv(values, rtol=1e-5), dtype)


@on_solvers
@combinations(2, 8, shape=MATRICES, dtype=DTYPES, view=VIEWS, mode=["reduced", "complete"])
def test_qr(rng, shape, dtype, view, mode):
    x, values = operand(rng, shape, dtype, view)
    result = rd.linalg.qr(x, mode=mode)
    assert [part.shape for part in result] == [part.shape for part in np.linalg.qr(values, mode)]
    q, r = values_of(result.Q), values_of(result.R)
    assert_near(q @ r, values, dtype)
    assert_orthonormal(q, dtype)
    assert not np.tril(r, -1).any()


@on_solvers
@combinations(2, 8, shape=MATRICES, dtype=DTYPES, view=VIEWS)
def test_lu(rng, device, shape, dtype, view):
    if view == "broadcast" and str(device) != "cpu":
        view = "contiguous"  # cuSOLVER's factors of such a singular matrix overflow, as the docs say.
    x, values = operand(rng, shape, dtype, view)
    p, lower, upper = map(values_of, rd.linalg.lu(x))
    assert_near(p @ lower @ upper, values, dtype)
    assert (p @ p.mT == np.eye(shape[-2])).all()
    assert (np.triu(lower) == np.eye(*lower.shape[-2:])).all()
    assert not np.tril(upper, -1).any()
    assert np.max(abs(lower), initial=0) < 1.5
    if values.size and view != "broadcast" and dtype == rd.float64:
        assert (p == scipy.linalg.lu(values)[0]).all()


@on_solvers
@combinations(2, 8, shape=SQUARES, dtype=DTYPES, view=VIEWS[:4])
def test_eigh_and_cholesky_read_one_triangle(rng, shape, dtype, view):
    root = conditioned(rng, shape, dtype)[1]
    values = rounded((root @ adjoint(root) + adjoint(root @ adjoint(root))) / 2, dtype)
    below = np.tril(np.ones(shape[-2:], bool))
    lower, upper = (place(np.where(kept, values, np.nan), dtype, view) for kept in (below, below.T))
    result = rd.linalg.eigh(lower)
    assert result.eigenvalues.dtype == PART_OF.get(dtype, dtype)
    w, v = map(values_of, result)
    assert_near(w, np.linalg.eigvalsh(values), dtype)
    assert_near(values_of(rd.linalg.eigvalsh(lower)), w, dtype)
    assert_near(v * w[..., None, :] @ adjoint(v), values, dtype)
    assert_orthonormal(v, dtype)
    assert_near(values_of(rd.linalg.cholesky(lower)), np.linalg.cholesky(values), dtype)
    assert_near(
        values_of(rd.linalg.cholesky(upper, upper=True)), np.linalg.cholesky(values, upper=True), dtype
    )


@on_solvers
@combinations(2, 8, shape=SQUARES, dtype=DTYPES, view=VIEWS[:4])
def test_inverses_and_determinants(rng, shape, dtype, view):
    x, values = conditioned(rng, shape, dtype, view)
    assert_near(values_of(rd.linalg.inv(x)), np.linalg.inv(values), dtype)
    assert_near(values_of(rd.linalg.pinv(x)), np.linalg.inv(values), dtype)
    assert_near(values_of(rd.linalg.matrix_power(x, -3)), np.linalg.matrix_power(values, -3), dtype)
    check(rd.linalg.det(x), np.linalg.det(values), dtype, ulps=400)
    result, expected = rd.linalg.slogdet(x), np.linalg.slogdet(values)
    check(result.sign, expected.sign, dtype, ulps=400)
    check(result.logabsdet, expected.logabsdet, PART_OF.get(dtype, dtype), ulps=100, scale=1)


@on_solvers
@combinations(
    2,
    shapes=[
        *[
            ((6, 6), (6,)),
            ((9, 6, 6), (6,)),
            ((6, 6), (6, 2)),
            ((1, 6, 6), (3, 2, 6, 4)),
            ((50, 50), (50, 70)),
        ],
        *[((2, 1, 6, 6), (3, 6, 4)), ((6, 6), (6, 0)), ((0, 0), (0, 2)), ((6, 6), (0, 6, 2))],
    ],
    dtype=DTYPES,
    view=VIEWS,
)
def test_solve(rng, shapes, dtype, view):
    a, left = conditioned(rng, shapes[0], PART_OF.get(dtype, dtype) if view == "sliced" else dtype)
    b, right = operand(rng, shapes[1], dtype, view if all(shapes[1]) else "contiguous")
    result = rd.linalg.solve(a, b)
    assert result.dtype == dtype
    assert_near(values_of(result), np.linalg.solve(left, right), dtype)


@on_solvers
@combinations(2, order=[2, -2, "nuc"], keepdims=[False, True], dtype=DTYPES)
def test_norms_of_singular_values(rng, order, keepdims, dtype):
    x, values = operand(rng, (2, 9, 4), dtype)
    expected = np.linalg.matrix_norm(values, ord=order, keepdims=keepdims)
    check(
        rd.linalg.matrix_norm(x, ord=order, keepdims=keepdims), expected, PART_OF.get(dtype, dtype), ulps=100
    )


@on_solvers
@combinations(2, dtype=DTYPES)
def test_truncated_svd(rng, dtype):
    spectra = np.array([[8, 4, 2, 1, 0.5], [8, 1, 0.1, 0.01, 0]])
    left, right = (np.linalg.qr(support.draw(rng, (2, size, 5), dtype))[0] for size in (7, 5))
    x = place(left * spectra[:, None] @ adjoint(right), dtype)
    weights = spectra**2 / (spectra**2).sum(1, keepdims=True)
    for options, rank in [
        ({}, 5),
        ({"max_rank": 2}, 2),
        ({"max_rank": 9}, 5),
        ({"cutoff": 0.02}, 3),
        ({"cutoff": 0.014}, 4),
        ({"cutoff": 0.02, "max_rank": 1}, 1),
        ({"cutoff": 2}, 1),
    ]:
        u, s, vh, discarded = map(values_of, rd.linalg.truncated_svd(x, **options))
        assert_near(s, spectra[:, :rank], dtype)
        assert_near(u * s[:, None] @ vh, left[..., :rank] * s[:, None] @ adjoint(right[..., :rank]), dtype)
        np.testing.assert_allclose(discarded, weights[:, rank:].sum(1), atol=1e-6)
    nothing = rd.linalg.truncated_svd(rd.zeros((3, 3), dtype=dtype), cutoff=0)
    assert (nothing.S.tolist(), nothing.discarded.tolist()) == ([0], 0)
    check(rd.linalg.matrix_rank(x, rtol=rd.asarray([0.2, 0.1])), [3, 2], rd.int64)
    check(rd.linalg.matrix_rank(x, rtol=0.3), [2, 1], rd.int64)


@on_solvers
def test_other_dtypes_and_extreme_determinants():
    x = rd.asarray([[2, 1], [0, 4]])
    check(rd.linalg.inv(x), [[0.5, -0.125], [0, 0.25]], rd.float32)
    check(rd.linalg.det(rd.astype(x, rd.bfloat16)), 8, rd.bfloat16)
    check(rd.linalg.svdvals(rd.eye(2, dtype=rd.float16)), [1, 1], rd.float16, ulps=1)
    graded = np.diag([1e30] * 40 + [-1e-30] * 40 + [-2])
    check(rd.linalg.det(place(graded, rd.float32)), -2, ulps=20000)
    singular = rd.asarray([[1.0, 2], [2, 4]])
    assert rd.linalg.det(singular).tolist() == 0
    # Each step of the elimination leaves a rounding error of rank one, until the pivots underflow.
    equal_columns = np.cos(np.arange(70.0))[:, None] * np.ones(70)
    assert rd.linalg.det(place(equal_columns, rd.float64)).tolist() == 0
    assert [part.tolist() for part in rd.linalg.slogdet(singular)] == [0, -np.inf]


@on_solvers
@pytest.mark.usefixtures("fusion")
@pytest.mark.parametrize("batch", [1, 9])
@pytest.mark.parametrize(
    ("name", "element", "cause"),
    [
        ("inv", 0, "singular"),
        ("cholesky", -1, "not positive definite"),
        ("svd", np.nan, "NaN or an infinity"),
        ("svdvals", np.inf, "NaN or an infinity"),
        ("eigh", np.inf, "NaN or an infinity"),
        ("pinv", np.nan, "NaN or an infinity"),
    ],
)
def test_a_matrix_that_does_not_suit_raises_when_it_is_read(capfd, name, element, cause, batch):
    values = np.tile(np.eye(3), (batch, 1, 1))
    values[-1, 1, 1] = element
    result = getattr(rd.linalg, name)(place(values, rd.float32))
    for part in result if isinstance(result, tuple) else [result]:
        with pytest.raises(rd.linalg.LinAlgError, match=f"^{name}: .*{cause}"):
            (part + 1).tolist()
    assert issubclass(rd.linalg.LinAlgError, ValueError)
    assert rd.linalg.inv(rd.eye(1) * 2).tolist() == [[0.5]]
    assert capfd.readouterr() == ("", "")


@on_solvers
def test_bad_arguments_are_named():
    x = rd.ones((2, 3))
    for message, call in [
        (r"inv: needs square matrices, not the shape \[2, 3\]", lambda: rd.linalg.inv(x)),
        ("svd: needs at least two axes", lambda: rd.linalg.svd(x[0])),
        ("qr: mode is 'reduced' or 'complete'", lambda: rd.linalg.qr(x, mode="r")),
        ("solve: .* need 3 rows", lambda: rd.linalg.solve(rd.eye(3), x)),
        ("solve: the batch axes", lambda: rd.linalg.solve(rd.ones((2, 3, 3)), rd.ones((3, 3, 3)))),
        ("truncated_svd: max_rank", lambda: rd.linalg.truncated_svd(x, max_rank=0)),
        ("truncated_svd: cutoff", lambda: rd.linalg.truncated_svd(x, cutoff=-1)),
        ("svd: .*too large", lambda: rd.linalg.svd(rd.ones((50000, 1)))),
    ]:
        with pytest.raises(ValueError, match=f"^{message}"):
            call()


@on_solvers
def test_a_captured_step_solves_anew(rng):
    step = rd.capture(lambda a: (rd.linalg.inv(a * 2) + 1, rd.linalg.svdvals(a)))
    for _ in range(4):
        x, values = conditioned(rng, (4, 4), rd.float32)
        inverse, spectrum = step(x)
        assert_near(values_of(inverse), np.linalg.inv(values * 2) + 1, rd.float32)
        assert_near(values_of(spectrum), np.linalg.svdvals(values), rd.float32)
    with pytest.raises(rd.linalg.LinAlgError):
        step(x * 0)[0].tolist()


@on_solvers
def test_threads_and_streams(device, rng):
    x, values = conditioned(rng, (60, 60), rd.float64)

    def work(factor):
        with rd.Stream(device):
            return values_of(rd.linalg.svdvals(x * factor)) / factor

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for spectrum in pool.map(work, range(1, 13)):
            assert_near(spectrum, np.linalg.svdvals(values), rd.float64)


@pytest.mark.parametrize(
    "device", [name for name in support.device_names() if not name.startswith(("cpu", "cuda"))], indirect=True
)
def test_a_device_with_no_solver_refuses_by_name(device):
    for name in ("svd", "qr", "eigh", "cholesky", "inv", "det", "lu", "pinv", "truncated_svd"):
        with pytest.raises(RuntimeError, match=f"^{name}: {device.name} has neither LAPACK nor cuSOLVER"):
            getattr(rd.linalg, name)(rd.eye(2))


@pytest.mark.parametrize("device", ["cpu"], indirect=True)
def test_each_source_of_lapack(tmp_path):
    script = """
        import numpy as np
        x = np.random.default_rng(0).standard_normal((2, 60, 50)) * (1 + 2j)
        for path in (rd.lapack_library(), "", "missing.so"):
            rd.set_lapack_library(path)
            try:
                print(np.allclose(rd.linalg.svd(rd.asarray(x, dtype=rd.complex128)).S, np.linalg.svdvals(x)))
            except RuntimeError as error:
                print(error)
    """
    first, system, missing = run_python(script, RADDLE_DEVICE="cpu").splitlines()
    assert (first, system) == ("True", "True")
    assert missing.startswith("svd: the LAPACK library missing.so could not be loaded: No such file")
    assert run_python("print(rd.lapack_library())", RADDLE_LAPACK_LIBRARY=tmp_path) == str(tmp_path)
