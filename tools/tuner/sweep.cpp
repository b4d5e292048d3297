#include "sweep.h"

#include <array>

#include "core/format.h"
#include "core/layout.h"
#include "raddle/raddle.h"

namespace raddle::tuner {
namespace {

using Size = std::int64_t;
using Pair = std::array<Size, 2>;
using Triple = std::array<Size, 3>;
using Cases = std::vector<Case>;
using In = const Inputs&;

/// Outputs by inputs, from small encoders to models of 70 billion weights.
constexpr auto weights = std::to_array<Pair>({{256, 256},
                                              {768, 768},
                                              {3072, 768},
                                              {768, 3072},
                                              {256, 4096},
                                              {4096, 256},
                                              {2048, 2048},
                                              {3072, 2048},
                                              {8192, 2048},
                                              {2048, 8192},
                                              {1024, 4096},
                                              {4096, 4096},
                                              {14336, 4096},
                                              {4096, 14336},
                                              {28672, 8192},
                                              {8192, 8192},
                                              {50304, 768},
                                              {128256, 2048}});

Tensor settled(const Tensor& x) {
  const bool tunes = autotune_enabled();
  set_autotune(false);
  eval(x);
  set_autotune(tunes);
  return x;
}

/// Bit 0 of `layout` transposes the right operand's memory, as a layer's weights are, and bit 1 the left's.
void add_product(Cases& cases, Triple sizes, int layout, DType dtype = bfloat16, Size batch = 1) {
  const auto [m, n, k] = sizes;
  // Longer ones would take seconds, and choose as their neighbours do.
  if (m * n * k > Size{1} << 40) return;
  cases.push_back(
      {text("matmul {} x {} x {} x {}, layout {}, {}", batch, m, n, k, layout, dtype), [=](In in) {
         const auto operand = [&](Size rows, Size columns, bool is_transposed) {
           return is_transposed ? matrix_transpose(in({batch, columns, rows}, dtype))
                                : in({batch, rows, columns}, dtype);
         };
         const Tensor a = operand(sizes[0], sizes[2], layout / 2 == 1);
         return matmul(a, operand(sizes[2], sizes[1], layout % 2 == 1));
       }});
}

void add_products(Cases& cases) {
  for (const auto [n, k] : weights) {
    for (const Size m : {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 16384})
      add_product(cases, {m, n, k}, 1);
    for (const Size m : {1, 8, 64, 512, 4096}) add_product(cases, {m, n, k}, 0);
    // A weight's gradient.
    if (n <= 16384) add_product(cases, {n, k, 4096}, 2);
  }
  // Rows that straddle cache lines.
  for (const auto [n, k] : {Pair{1000, 1000}, Pair{2600, 1400}, Pair{5400, 2920}, Pair{11000, 5000}}) {
    for (const Size m : {2, 8, 32, 64, 128, 512, 4096}) add_product(cases, {m, n, k}, 1);
  }
  for (const int layout : {0, 1, 2, 3}) {
    for (const Size size : {256, 512, 1000, 1024, 1536, 2048, 3000, 4096, 6000, 8192})
      add_product(cases, {size, size, size}, layout);
  }
  for (const int layout : {0, 1}) {
    for (const Size size : {333, 1025, 2049, 4097}) add_product(cases, {size, size - 2, size + 2}, layout);
    for (const Size batch : {8, 64, 256}) {
      for (const Triple sizes : {Triple{128, 128, 128}, Triple{512, 512, 512}, Triple{1024, 1024, 64}})
        add_product(cases, sizes, layout, bfloat16, batch);
    }
    for (const Size size : {256, 1024, 4096}) {
      for (const DType dtype : {float32, float64}) add_product(cases, {size, size, size}, layout, dtype);
      for (const Size m : {1, 16, 128}) add_product(cases, {m, size, size}, layout, float32);
    }
  }
}

void add_feed_forward_layers(Cases& cases) {
  for (const Pair sizes : {Pair{768, 3072}, Pair{2048, 8192}, Pair{4096, 14336}}) {
    const Size size = sizes[0];
    const Size inner = sizes[1];
    for (const Size m : {1, 8, 64, 512, 4096}) {
      cases.push_back({text("linear and gelu {} x {} x {}", m, inner, size), [=](In in) {
                         const std::array operands = {in({m, size}), in({inner, size}), in({inner})};
                         return nn::gelu(nn::linear(operands[0], operands[1], operands[2]));
                       }});
      cases.push_back({text("gated layer {} x {} x {}", m, inner, size), [=](In in) {
                         const auto [x, scale, gate, up, down] =
                             std::array{in({m, size}), in({size}), in({inner, size}), in({inner, size}),
                                        in({size, inner})};
                         const Tensor y = nn::rms_norm(x, scale);
                         const Tensor gates = nn::silu(nn::linear(y, gate));
                         return x + nn::linear(gates * nn::linear(y, up), down);
                       }});
    }
  }
  for (const Triple sizes : {Triple{64, 2048, 1024}, Triple{8, 4096, 3584}}) {
    for (const Size tokens : {1, 4, 32, 256, 4096}) {
      cases.push_back({text("experts {} x {}", tokens, sizes[0]), [=](In in) {
                         const auto [experts, size, inner] = sizes;
                         const auto [x, logits, gate, up, down] = std::array{
                             in({tokens, size}), in({tokens, experts}, float32), in({experts, inner, size}),
                             in({experts, inner, size}), in({experts, size, inner})};
                         return moe::layer(x, moe::route(logits, experts > 8 ? 8 : 2), gate, up, down);
                       }});
    }
  }
}

void add_quantised_products(Cases& cases) {
  using quant::Format;
  for (const Pair sizes : {Pair{2048, 2048}, Pair{14336, 4096}, Pair{4096, 14336}, Pair{28672, 8192}}) {
    const Size n = sizes[0];
    const Size k = sizes[1];
    const auto add = [&](std::string_view format, Size m, auto make_weight) {
      cases.push_back({text("{} product {} x {} x {}", format, m, n, k), [=](In in) {
                         const quant::QuantizedTensor weight = make_weight(in);
                         return nn::linear(in({m, k}), weight);
                       }});
    };
    for (const Size m : {1, 8, 32, 256, 2048}) {
      add("int4", m, [=](In in) {
        const Tensor codes = in.bytes({n, k / 2}, uint8);
        return quant::from_packed(codes, Format::int4, {.scales = in({n, k / 32}), .dtype = bfloat16});
      });
      add("int8", m, [=](In in) {
        const Tensor codes = in.bytes({n, k}, int8);
        return quant::from_packed(codes, Format::int8, {.scales = in({n}), .dtype = bfloat16});
      });
    }
    for (const Size m : {64, 512, 4096}) {
      cases.push_back({text("integer product {} x {} x {}", m, n, k), [=](In in) {
                         const Tensor a = in.bytes({m, k}, int8);
                         return quant::int8_matmul(a, matrix_transpose(in.bytes({n, k}, int8)));
                       }});
      cases.push_back({text("fp8 product {} x {} x {}", m, n, k), [=](In in) {
                         const auto in_blocks = [&](Size rows, Size block_rows) {
                           const Tensor codes = settled(astype(in({rows, k}), float8_e4m3fn));
                           const Tensor scales = in({rows / block_rows, k / 128}, float32);
                           return quant::from_packed(codes, Format::float8_e4m3fn,
                                                     {.scales = scales, .dtype = bfloat16});
                         };
                         const quant::QuantizedTensor x = in_blocks(m, 1);
                         return nn::linear(x, in_blocks(n, 128));
                       }});
    }
  }
}

void add_attention(Cases& cases) {
  const auto add = [&](Size batch, Size key_heads, Size queries, Size keys, Size size, bool causal) {
    cases.push_back(
        {text("attention {} x 32/{} x {}/{} x {}", batch, key_heads, queries, keys, size), [=](In in) {
           const Shape cache{batch, key_heads, keys, size};
           const std::array operands = {in({batch, 32, queries, size}), in(cache), in(cache)};
           return nn::attention(operands[0], operands[1], operands[2], {.causal = causal});
         }});
  };
  for (const Size size : {64, 128}) {
    for (const Size key_heads : {32, 8}) {
      for (const bool causal : {false, true}) {
        for (const Size length : {8, 32, 128, 512, 2048, 4096}) {
          for (const Size batch : {1, 4}) add(batch, key_heads, length, length, size, causal);
        }
        add(1, key_heads, 16384, 16384, size, causal);
        for (const Size batch : {1, 4, 16, 64}) add(batch, key_heads, 1, 4096, size, causal);
      }
      for (const Size batch : {1, 16, 64}) {
        cases.push_back({text("paged attention {} x 32/{} x {}", batch, key_heads, size), [=](In in) {
                           const Shape pages{batch * 256, key_heads, 16, size};
                           const auto [q, k, v, lengths, table] =
                               std::array{in({batch, 32, 1, size}), in(pages), in(pages),
                                          in.integers({batch}, 4096, 0), in.integers({batch, 256}, 0, 1)};
                           return nn::attention(q, k, v, {.key_lengths = lengths, .page_table = table});
                         }});
      }
    }
  }
}

void add_rows(Cases& cases) {
  using Program = Tensor (*)(const Tensor& x, const Tensor& row);
  const auto programs = std::to_array<std::pair<const char*, Program>>({
      {"softmax", [](const Tensor& x, const Tensor&) { return nn::softmax(x); }},
      {"rms_norm", [](const Tensor& x, const Tensor& row) { return nn::rms_norm(x, row); }},
      {"layer_norm", [](const Tensor& x, const Tensor& row) { return nn::layer_norm(x, row, row); }},
      {"row sums", [](const Tensor& x, const Tensor&) { return sum(x, 1); }},
      {"column sums", [](const Tensor& x, const Tensor&) { return sum(x, 0); }},
      {"transpose", [](const Tensor& x, const Tensor&) { return contiguous(matrix_transpose(x)); }},
      {"bias and gelu", [](const Tensor& x, const Tensor& row) { return nn::gelu(x + row); }},
      {"scaling", [](const Tensor& x, const Tensor&) { return x * 3; }},
  });
  for (const DType dtype : {bfloat16, float32}) {
    for (const Size length : {128, 768, 2048, 4096, 16384, 131072}) {
      for (const Size elements : {Size{1} << 21, Size{1} << 24, Size{1} << 26}) {
        // The wider dtype gets a coarser grid.
        if (dtype == float32 && (elements == 1 << 24 || length == 2048)) continue;
        for (const auto& [name, program] : programs) {
          cases.push_back(
              {text("{} {} x {}, {}", name, elements / length, length, dtype), [=, run = program](In in) {
                 const Tensor x = in({elements / length, length}, dtype);
                 return run(x, in({length}, dtype));
               }});
        }
      }
    }
  }
}

void add_convolutions(Cases& cases) {
  const auto add = [&](Size channels, Size side, const Shape& weight, Size stride, bool channels_last) {
    for (const Size batch : {4, 64}) {
      const Shape shape{batch, channels, side, side};
      cases.push_back(
          {text("convolution {} by {}, stride {}", shape, weight, stride), [=](In in) {
             const Tensor x = in.images(shape, channels_last);
             return nn::conv2d(
                 x, in.images(weight, channels_last), {},
                 {.stride = {stride}, .padding = {weight[2] / 2}, .groups = channels / weight[1]});
           }});
    }
  };
  for (const auto [channels, side] : {Pair{64, 56}, Pair{128, 56}, Pair{256, 14}, Pair{512, 7}}) {
    for (const bool channels_last : {true, false})
      add(channels, side, {channels, channels, 3, 3}, 1, channels_last);
    add(channels, 2 * side, {channels, channels, 3, 3}, 2, true);
    add(channels, side, {4 * channels, channels, 1, 1}, 1, true);
  }
  add(3, 224, {64, 3, 7, 7}, 2, true);
  add(384, 56, {384, 1, 3, 3}, 1, true);
}

class IdleVariant final : public kernels::Variant {
 public:
  std::string name() const override { return "idle"; }
  void build(const kernels::Problem& /*problem*/, runtime::Backend& /*backend*/) override {}
  void launch(const kernels::Problem& /*problem*/, kernels::Launcher& /*launcher*/) const override {}
};

}  // namespace

// These two are drawn flat, so that a few kernels make every shape.
Tensor Inputs::operator()(const Shape& shape, DType dtype) const {
  return reshape(settled(random::normal({element_count(shape)}, dtype, device_)), shape);
}

Tensor Inputs::bytes(const Shape& shape, DType dtype) const {
  const Size low = dtype == int8 ? -128 : 0;
  return reshape(settled(random::randint(low, low + 256, {element_count(shape)}, dtype, device_)), shape);
}

Tensor Inputs::integers(const Shape& shape, std::int32_t first, std::int32_t step) const {
  std::vector<std::int32_t> values(element_count(shape));
  for (std::int32_t& value : values) value = std::exchange(first, first + step);
  return asarray(values, shape, device_);
}

Tensor Inputs::images(const Shape& shape, bool channels_last) const {
  return channels_last ? moveaxis((*this)({shape[0], shape[2], shape[3], shape[1]}), -1, 1) : (*this)(shape);
}

void Case::run(Device device) const {
  const Stream stream(device);
  const StreamScope scope(stream);
  eval(program(Inputs(device)));
  stream.synchronize();
}

std::vector<Case> sweep() {
  Cases cases;
  add_attention(cases);
  add_convolutions(cases);
  add_feed_forward_layers(cases);
  add_quantised_products(cases);
  add_products(cases);
  add_rows(cases);
  return cases;
}

std::unique_ptr<kernels::Variant> idle_variant() { return std::make_unique<IdleVariant>(); }

}  // namespace raddle::tuner
