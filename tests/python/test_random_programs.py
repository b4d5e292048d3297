"""Random programs give the same results fused, unfused, on every device and in NumPy.

A step is kept only if its result is a small multiple of 1/4, which every float dtype holds exactly. So the
order of sums and the precision of intermediates cannot matter, and results are compared for equality.
Functions that round are looked at, within a tolerance, but never built upon. Awkward programs also have
empty axes, NaN and infinities.
"""

import contextlib
import random

import numpy as np
import pytest

import raddle as rd
import support

DTYPES = ["float32"] * 4 + ["float16", "bfloat16", "float64", "int32", "int64", "bool"]
SIZES = [1, 2, 3, 4, 5, 8, 17, 32]
LIMIT = 60


def softmax(x):
    exponentials = np.exp(x - np.max(x, -1, keepdims=True))
    return exponentials / np.sum(exponentials, -1, keepdims=True)


def widest(dtype):
    return np.float64 if "float" in dtype else np.int64 if "int" in dtype else np.bool


def cast(x, dtype):
    """An infinity saturates, to more than `LIMIT`."""
    return (np.nan_to_num(x, posinf=1e9, neginf=-1e9) if "int" in dtype else np.asarray(x)).astype(
        widest(dtype)
    )


def numpy_names():
    return {
        "xp": np,
        "array": lambda values, dtype: np.array(values).astype(widest(dtype)),
        "cast": cast,
        "own": np.array,
        "submit": lambda x: None,
        "softmax": softmax,
        "rms_norm": lambda x: x / np.sqrt(np.mean(x * x, -1, keepdims=True) + 1e-6),
        "seen": [],
        "side_stream": contextlib.nullcontext(),
    }


def raddle_names():
    return {
        "xp": rd,
        "array": lambda values, dtype: rd.asarray(values, rd.DType[dtype]),
        "cast": lambda x, dtype: rd.astype(x, rd.DType[dtype]),
        "own": lambda x: x,
        "submit": rd.eval,
        "softmax": rd.nn.softmax,
        "rms_norm": rd.nn.rms_norm,
        "seen": [],
        "side_stream": rd.Stream(),
    }


class Program:
    """Lines of Python that run with either library, grown by trying each on NumPy."""

    def __init__(self, seed, length, device, is_awkward=False):
        self.dtypes = [name if device.supports(rd.DType[name]) else "float32" for name in DTYPES]
        self.random = random.Random(seed)
        self.names = numpy_names()
        self.live, self.lines = [], []
        self.is_awkward = is_awkward
        self.sizes = self.random.sample(SIZES, 3)
        if is_awkward:
            self.sizes += [*self.sizes, 1, 0]
        expressions = [self.unary, self.binary, self.view] * 3 + [self.reduction, self.matmul] * 2
        expressions += [self.source, self.gather, self.concat]
        statements = [self.write, self.update, self.drop, self.observe]
        while len(self.lines) < length:
            starting = len(self.live) < 2
            is_statement = not starting and self.random.random() < 0.3
            step = (
                self.source if starting else self.random.choice(statements if is_statement else expressions)
            )
            # Several tries, or the kinds of step that seldom find operands to fit would be rare.
            for _ in range(20):
                with contextlib.suppress(ValueError, TypeError, IndexError), np.errstate(all="ignore"):
                    step() if is_statement else self.define(step())
                    break

    def evaluate(self, expression):
        value = np.asarray(eval(expression, self.names))
        is_exact = ~np.isfinite(value) | (np.abs(value) <= LIMIT) & (value * 4 % 1 == 0)
        is_ordinary = value.size > 0 and np.all(np.isfinite(value))
        if (
            value.size > 3000
            or value.ndim > 4
            or not np.all(is_exact)
            or not (is_ordinary or self.is_awkward)
        ):
            raise ValueError("not exact in every dtype")
        return value

    def run(self, line):
        if self.random.random() < 0.04:
            line = f"with side_stream: {line}"
        exec(line, self.names)
        self.lines.append(line)

    def define(self, expression):
        self.evaluate(expression)
        # Rebinding a name drops its old value while the work on it is still queued.
        rebind = len(self.live) > 2 and self.random.random() < 0.4
        name = self.pick()[0] if rebind else f"v{len(self.lines)}"
        self.run(f"{name} = own({expression})")
        self.live = [*(other for other in self.live if other != name), name]

    def pick(self, kinds="fib"):
        names = [name for name in self.live if self.names[name].dtype.kind in kinds]
        name = self.random.choice(names[-2:] if self.random.random() < 0.6 else names)
        return name, self.names[name]

    def axis(self, value):
        return self.random.randrange(-value.ndim, value.ndim)

    def subscript(self, value):
        forms = [":", ":", "::-1", "1:", ":-1", "::2", "0", "-1"]
        return ", ".join(
            [*(self.random.choice(forms) for _ in range(self.random.randint(0, value.ndim))), "..."]
        )

    def source(self):
        shape = tuple(self.random.choices(self.sizes, k=self.random.choice([1, 2, 2, 2, 3])))
        dtype = self.random.choice(self.dtypes)
        if self.random.random() < 0.2:
            return f"cast(xp.reshape(xp.arange({np.prod(shape)}) % 5, {shape}), '{dtype}')"
        values = np.random.default_rng(self.random.getrandbits(32)).integers(-3, 4, shape)
        if self.is_awkward and "float" in dtype and values.size > 0:
            values = values.astype(np.float64)
            for special in self.random.sample([np.nan, np.inf, -np.inf, -0.0], self.random.randint(0, 3)):
                values.flat[self.random.randrange(values.size)] = special
        name = f"data{len(self.lines)}"
        self.names[name] = values
        return f"array({name}, '{dtype}')"

    def unary(self):
        x, _ = self.pick("fi")
        forms = [
            "-{}",
            "abs({})",
            "{} * 2",
            "{} / 2",
            "1 - {}",
            "{} % 3",
            "{} // 2",
            "{} > 0",
            "xp.clip({}, -2, 2)",
        ]
        return self.random.choice([*forms, *[f"cast({{}}, '{self.random.choice(self.dtypes)}')"] * 3]).format(
            x
        )

    def binary(self):
        (a, _), (b, _) = self.pick("fi"), self.pick()
        forms = ["{0} + {1}", "{0} - {1}", "{0} * {1}", "xp.maximum({0}, {1})", "{0} < {1}"]
        return self.random.choice([*forms, "xp.where({1} != 0, {0}, 1)"]).format(a, b)

    def view(self):
        x, value = self.pick()
        order = self.random.sample(range(value.ndim), value.ndim)
        return self.random.choice(
            [
                f"{x}[{self.subscript(value)}]",
                f"xp.permute_dims({x}, {order})",
                f"xp.reshape({x}, {[value.shape[axis] for axis in order]})",
                f"xp.reshape({x}, (-1, {self.random.choice(self.sizes)}))",
                f"xp.expand_dims({x}, axis={self.axis(value)})",
                f"xp.broadcast_to({x}, {(self.random.choice(self.sizes), *value.shape)})",
            ]
        )

    def reduction(self):
        x, value = self.pick()
        name = self.random.choice(["sum", "sum", "max", "min", "argmax", "any"])
        axis = self.random.choice([None, -1, -1, self.axis(value)])
        if (
            axis is not None
            and name in ("sum", "max")
            and value.dtype.kind != "b"
            and self.random.random() < 0.5
        ):
            return f"{x} - xp.{name}({x}, axis={axis}, keepdims=True)"
        return f"xp.{name}({x}, axis={axis}, keepdims={self.random.random() < 0.5})"

    def matmul(self):
        (a, _), (b, _) = self.pick("fi"), self.pick("fi")
        return self.random.choice(["{} @ {}", "{} @ {}.mT", "{}.mT @ {}"]).format(a, b)

    def gather(self):
        (x, value), (positions, _) = self.pick(), self.pick("i")
        axis = self.axis(value)
        return f"xp.take({x}, {positions} % {value.shape[axis]}, axis={axis})"

    def concat(self):
        (a, value), (b, _) = self.pick(), self.pick()
        return f"xp.concat([{a}, {b}], axis={self.axis(value)})"

    def write(self):
        (x, target), (y, value) = self.pick(), self.pick()
        where = f"{x}[{self.subscript(target)}]"
        source = self.random.choice(["1", y, f"{y}[{self.subscript(value)}]", f"xp.flip({where})"])
        written = np.broadcast_to(self.evaluate(source), self.evaluate(where).shape)
        if target.dtype.kind == "i" and not np.all(np.isfinite(written)):
            raise ValueError("NumPy does not saturate")
        self.run(f"{where} = {source}")

    def update(self):
        (x, target), (y, _) = self.pick("fi"), self.pick("fi")
        symbol = self.random.choice("+-*")
        result = self.evaluate(f"{x} {symbol} {y}")
        if (result.shape, result.dtype) == (target.shape, target.dtype):
            self.run(f"{x} {symbol}= {y}")

    def drop(self):
        name = self.random.choice(self.live[:-1])
        self.run(f"del {name}")
        self.live.remove(name)

    def observe(self):
        if self.random.random() < 0.3:
            self.run(f"submit({self.pick()[0]})")
            return
        x, value = self.pick("f")
        axis = self.axis(value)
        forms = ["softmax({})", "rms_norm({})", "xp.tanh({})", f"xp.var({{}}, axis={axis})", "xp.mean({})"]
        self.run(f"seen.append({self.random.choice(forms).format(x)})")


def seeds():
    if support.programs:
        return support.programs
    # A software GPU takes a second for each program, so --full gives it a tenth of them.
    many = [pytest.param(seed, marks=pytest.mark.never_on_software) for seed in range(100, 1000)]
    return support.only_first_on_software(range(100 if support.full else 30), 2) + (
        many if support.full else []
    )


@pytest.mark.parametrize("seed", seeds())
@pytest.mark.parametrize("is_awkward", [False, True], ids=["plain", "awkward"])
@pytest.mark.usefixtures("fusion")
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_random_program(device, is_awkward, seed):
    program = Program(seed, length=30, device=device, is_awkward=is_awkward)
    text = "\n".join(program.lines)
    print(text)
    names = program.names | raddle_names()
    exec(text, names)
    for name in program.random.sample(program.live, len(program.live)):
        support.check(names[name], program.names[name])
    for result, expected in zip(names["seen"], program.names["seen"], strict=True):
        support.check(result, expected, ulps=256, scale=1)


IDENTITIES = {
    "x - x": lambda x: x - x,
    "x + -x": lambda x: x + -x,
    "x + x * -1": lambda x: x + x * -1,
    "x / x": lambda x: x / x,
    "x * (1 / x)": lambda x: x * (1 / x),
    "x * 0": lambda x: x * 0,
    "x * bool": lambda x: x * (x == 1),
    "x * x - x * x": lambda x: x * x - x * x,
    "x + 1 - x": lambda x: x + 1 - x,
    "x % x": lambda x: x % x,
    "x <= x": lambda x: (x <= x) * x.shape[0],
    "abs(x) >= 0": lambda x: (abs(x) >= 0) * x.shape[0],
}


@pytest.mark.parametrize("name", IDENTITIES)
def test_no_compiler_takes_an_identity_of_the_reals_for_one_of_floats(device, name):
    values = np.array([np.nan, np.inf, -np.inf, 0, 1, -2, 4, 8], np.float32)
    with np.errstate(all="ignore"):
        support.check(IDENTITIES[name](rd.asarray(values)), IDENTITIES[name](values), ulps=2)
