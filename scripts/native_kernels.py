"""Runs each of Hopper's native kernels at small, uneven sizes, for compute-sanitizer to watch.

docs/testing.md has the command. The conformance suite checks the results.
"""

from collections.abc import Iterator

import raddle as rd


def draw(*shape: int, dtype: rd.DType = rd.bfloat16) -> rd.Tensor:
    x = rd.random.normal(shape, dtype=dtype)
    rd.eval(x)
    return x


def codes(*shape: int, dtype: rd.DType) -> rd.Tensor:
    return rd.random.randint(0, 100, shape, dtype=dtype)


def products() -> Iterator[rd.Tensor]:
    weight, other, bias = draw(1096, 328), draw(1096, 328), draw(1096)
    for rows in (9, 100, 2200):
        x = draw(rows, 328)
        yield rd.nn.gelu(rd.nn.linear(x, weight, bias))
        yield rd.nn.silu(x @ weight.T) * (x @ other.T)
    yield rd.astype(draw(328, 600).T @ draw(328, 520), rd.float32)
    yield draw(20, 4104) @ draw(200, 4104).T
    yield draw(300, 200, dtype=rd.float64) @ draw(200, 260, dtype=rd.float64)
    experts = draw(8, 264, 136), draw(8, 264, 136), draw(8, 136, 264)
    yield rd.moe.layer(draw(700, 136), rd.moe.route(draw(700, 8, dtype=rd.float32), 2), *experts)
    images, filters = (rd.moveaxis(x, -1, 1) for x in (draw(3, 21, 19, 64), draw(72, 3, 3, 64)))
    yield rd.nn.conv2d(images, filters, padding=1)


def quantised_products() -> Iterator[rd.Tensor]:
    weight = rd.quant.from_packed(codes(1000, 256, dtype=rd.uint8), "int4", scales=draw(1000, 16))
    for rows in (1, 5, 300):
        yield rd.nn.linear(draw(rows, 512), weight)
    yield rd.quant.int8_matmul(codes(300, 400, dtype=rd.int8), codes(520, 400, dtype=rd.int8).T)

    def in_blocks(rows: int, block_rows: int) -> rd.quant.QuantizedTensor:
        scales = draw(rows // block_rows, 3, dtype=rd.float32)
        return rd.quant.from_packed(codes(rows, 384, dtype=rd.uint8), "fp8", scales=scales, dtype=rd.bfloat16)

    yield rd.nn.linear(in_blocks(300, 1), in_blocks(512, 128))


def attention_and_rows() -> Iterator[rd.Tensor]:
    for size in (64, 128):
        q, k, v = draw(2, 4, 450, size), draw(2, 2, 530, size), draw(2, 2, 530, size)
        yield rd.nn.attention(q, k, v)
        yield rd.nn.attention(q, k, v, causal=True, key_lengths=rd.asarray([530, 470]))
    yield rd.nn.softmax(draw(140, 100_000))
    yield rd.cumulative_sum(draw(3_000_001, dtype=rd.float32))


def main() -> None:
    rd.set_default_device("cuda:0")
    for results in (products(), quantised_products(), attention_and_rows()):
        for result in results:
            rd.eval(result)
            rd.synchronize()
            print(result.shape, result.dtype, flush=True)


if __name__ == "__main__":
    main()
