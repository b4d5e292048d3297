#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "raddle/semiring.h"
#include "raddle/tensor.h"

// Tensor networks. See docs/operations/einsum.md.

namespace raddle {

/// An integer for each axis. Equal ones stand for the same index.
using Labels = std::vector<std::int64_t>;
/// Stands for any number of axes, as `...` does.
inline constexpr std::int64_t ellipsis_label = std::numeric_limits<std::int64_t>::min();

/// An order of contraction, as NumPy and opt_einsum write it. Each step names positions in the list of
/// operands, takes those out, and appends their product.
using EinsumPath = std::vector<std::vector<std::int64_t>>;

/// Which axes of the operands meet, and which the result keeps.
class RADDLE_API Subscripts {
 public:
  /// NumPy's notation, such as `"ij,jk->ik"`. Parentheses fix the order, as in `"(ij,jk),kl"`.
  Subscripts(std::string_view equation);
  Subscripts(const char* equation) : Subscripts(std::string_view(equation)) {}
  Subscripts(const std::string& equation) : Subscripts(std::string_view(equation)) {}
  /// With no `output`, the result has the labels that appear once, in ascending order.
  explicit Subscripts(std::vector<Labels> inputs, std::optional<Labels> output = {})
      : inputs_(std::move(inputs)), output_(std::move(output)) {}

 private:
  friend struct SubscriptsAccess;

  std::vector<Labels> inputs_;
  std::optional<Labels> output_;
  /// What each pair of parentheses holds. The groups are numbered on from the operands.
  std::vector<std::vector<int>> groups_;
  bool has_letters_ = false;
};

enum class EinsumGoal : std::uint8_t {
  flops,
  time,  ///< Also counts the elements that each step writes, and so takes fewer and denser steps.
};

struct EinsumPlanOptions {
  /// Takes the place of the search, except within a step of more than two.
  std::optional<EinsumPath> path = {};
  /// In bytes. Indices are cut into slices until `peak_bytes` is no more. By default 3/4 of the device's
  /// memory.
  std::optional<std::int64_t> memory_limit = {};
  EinsumGoal minimize = EinsumGoal::flops;
  double effort = 1;  ///< Scales the time that a large network is searched for. 0 is greedy alone.
};

/// The result is `alpha * contraction + beta * addend`, in the semiring's own sum and product.
struct EinsumOptions {
  Semiring semiring = Semiring::plus_times;
  std::optional<Scalar> alpha = {};
  std::optional<Scalar> beta = {};
  Tensor addend = {};  ///< Broadcasts to the result.
};

/// How a network of given shapes is contracted. It never changes, and is cheap to copy.
class RADDLE_API EinsumPlan {
 public:
  /// The same arguments give the same plan, and recent ones are kept. Throws MemoryError if no slicing fits.
  EinsumPlan(const Subscripts& subscripts, const std::vector<Shape>& shapes, DType dtype = float32,
             Device device = {}, const EinsumPlanOptions& options = {});

  /// The operands have the plan's shapes and device, and are cast to its dtype, which must hold them.
  Tensor operator()(std::vector<Tensor> operands, const EinsumOptions& options = {}) const;

  /// Of the result.
  const Shape& shape() const;
  DType dtype() const;
  Device device() const;
  /// The products and sums of elements, over all slices.
  double flops() const;
  /// The most that the result, the intermediate tensors and the workspaces take at one time.
  std::int64_t peak_bytes() const;
  /// How many times the steps run.
  std::int64_t slices() const;
  EinsumPath path() const;

 private:
  friend RADDLE_API std::string to_string(const EinsumPlan& plan);
  struct State;

  std::shared_ptr<const State> state_;
};

/// The plan's totals, and its costliest steps.
RADDLE_API std::string to_string(const EinsumPlan& plan);

/// Sums the products of the operands' elements over each index that the result lacks. The result may be a
/// view with any strides.
RADDLE_API Tensor einsum(const Subscripts& subscripts, std::vector<Tensor> operands,
                         const EinsumOptions& options = {}, const EinsumPlanOptions& plan = {});

}  // namespace raddle
