#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "core/format.h"
#include "kernels/contraction/host_gemm.h"
#include "kernels/contraction/host_problem.h"
#include "kernels/epilogue.h"
#include "kernels/quant/host_int8.h"
#include "kernels/quant/packed_product.h"
#include "kernels/quant/packed_reader.h"

namespace raddle::kernels {
namespace {

/// Blocks start at multiples of this along k.
constexpr int block_alignment = 32;

/// A workgroup decodes a part of one row. It binds the operand's own arrays, and then the target.
ir::Kernel trace_block_decoder(const Problem& problem, const PackedLayout& layout, int first_operand,
                               int vector_lanes) {
  Builder builder("decode_block");
  const PackedReader reader(builder, problem, layout, first_operand);
  const Array target = builder.global(first_operand + layout.operands(), float32);
  std::array<Value, 4> arguments;
  for (int slot = 0; slot < 4; ++slot) arguments[slot] = builder.argument(slot, int64);
  const Value line = builder.group_id(int64);
  const Value row = arguments[0] + line;
  const Value first_column = arguments[1];
  const Value origin = line * arguments[3];
  const int count = layout.longest_run(block_alignment);
  const int lanes = std::min({count, vector_lanes, PackedReader::most_lanes});
  builder.loop(0, arguments[2], count, [&](Value column) {
    const PackedRun run = reader.read(row, first_column + column, count, lanes);
    for (int at = 0; at < count; at += lanes) {
      const Value values = run.values(at, lanes);
      target.store(origin + column + at, values);
    }
  });
  return builder.take();
}

class DecodedSource final : public HostSource {
 public:
  DecodedSource(const PackedOperand& operand, const runtime::HostExecutable* decoder,
                std::span<const runtime::Binding> operands)
      : HostSource(operand.along_k),
        run_(operand.layout.longest_run(block_alignment)),
        decoder_(decoder),
        operands_(operands) {}

  void fill(const Block& block, HostRows target) const override {
    if (along_k) return decode(block.outer, block.outers, block.k, block.depth, target);
    // Along m or n, a block may start and stop inside a run.
    thread_local std::vector<float> line;
    const std::int64_t skipped = block.outer % run_;
    const std::int64_t columns = round_up(skipped + block.outers, run_);
    line.resize(columns);
    for (std::int64_t row = 0; row < block.depth; ++row) {
      decode(block.k + row, 1, block.outer - skipped, columns, {line.data(), columns});
      std::copy_n(line.data() + skipped, block.outers, target.row(row));
    }
  }

 private:
  void decode(std::int64_t row, std::int64_t rows, std::int64_t column, std::int64_t columns,
              HostRows target) const {
    std::array<runtime::Binding, 7> bindings;
    std::copy(operands_.begin(), operands_.end(), bindings.begin());
    bindings[operands_.size()] = {target.data, 0, ((rows - 1) * target.stride + columns) * size_of(float32)};
    const auto bits = [](std::int64_t value) { return static_cast<std::uint64_t>(value); };
    decoder_->run(bindings, std::array{bits(row), bits(column), bits(columns), bits(target.stride)}, 0, rows);
  }

  int run_;
  const runtime::HostExecutable* decoder_;
  std::span<const runtime::Binding> operands_;  ///< The problem's, up to this one's last.
};

class PackedHostGemm final : public Variant {
 public:
  explicit PackedHostGemm(int blocking) : blocking_(blocking) {}

  std::string name() const override { return text("decoded blocking {}", blocking_); }

  void build(const Problem& problem, runtime::Backend& backend) override {
    const PackedProduct& product = product_of(problem);
    const auto decoder = [&](const PackedLayout& layout, int first_operand) {
      const int lanes = backend.capabilities().vector_lanes;
      return &static_cast<const runtime::HostExecutable&>(
          compile(backend, trace_block_decoder(problem, layout, first_operand, lanes)));
    };
    if (product.left.layout.format) left_ = decoder(product.left.layout, 0);
    right_ = decoder(product.right.layout, product.first_right_operand());
    epilogue_.build(problem, backend);
  }

  void launch(const Problem& problem, Launcher& launcher) const override {
    const PackedProduct& product = product_of(problem);
    const std::span operands = std::span(problem.bindings).first(problem.operand_dtypes.size());
    const DecodedSource left(product.left, left_, operands.first(product.first_right_operand()));
    const DecodedSource right(product.right, right_, operands);
    const HostOperand a = left_ != nullptr
                              ? HostOperand{.source = &left}
                              : HostOperand{{operands[0].address(), problem.operand_dtypes[0], product.k, 1}};
    epilogue_.run(problem, launcher, [&](const HostOutput& output) {
      multiply_blocked(
          {a, {.source = &right}, 1, product.m, product.n, product.k, {output, product.m, product.n}},
          blocking_);
    });
  }

 private:
  int blocking_;
  const runtime::HostExecutable* left_ = nullptr;
  const runtime::HostExecutable* right_ = nullptr;
  HostEpilogue epilogue_;
};

class HostInt8Gemm final : public Variant {
 public:
  explicit HostInt8Gemm(int blocking) : blocking_(blocking) {}

  std::string name() const override { return text("int8 blocking {}", blocking_); }
  void build(const Problem& problem, runtime::Backend& backend) override {
    epilogue_.build(problem, backend);
  }
  void launch(const Problem& problem, Launcher& launcher) const override {
    const PackedProduct& product = product_of(problem);
    epilogue_.run(problem, launcher, [&](const HostOutput& output) {
      host_int8_gemm({problem.bindings[0].address(), problem.bindings[1].address(), product.m, product.n,
                      product.k, product.left.along_k, product.right.along_k},
                     output, blocking_);
    });
  }

 private:
  int blocking_;
  HostEpilogue epilogue_;
};

}  // namespace

Variants packed_host_variants(const PackedProduct& product) {
  Variants variants;
  const int blockings = host_gemm_blockings({.m = product.m, .n = product.n, .k = product.k});
  variants.reserve(blockings);
  for (int blocking = 0; blocking < blockings; ++blocking) {
    if (product.sums_integers) {
      variants.push_back(std::make_unique<HostInt8Gemm>(blocking));
    } else {
      variants.push_back(std::make_unique<PackedHostGemm>(blocking));
    }
  }
  return variants;
}

}  // namespace raddle::kernels
