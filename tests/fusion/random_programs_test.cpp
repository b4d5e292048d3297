// Random programs run through the public API and, step by step, through plain loops. Every value is a whole
// number that its dtype holds exactly, so no order of evaluation can change a result.
//
// Each --gtest_repeat takes new programs, and --gtest_random_seed=N starts from program N.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>

#include "core/numbers.h"
#include "fusion/engine_testing.h"

namespace raddle {
namespace {

/// A tensor, and what it must hold.
struct Twin {
  Tensor tensor;
  Shape shape;
  std::vector<double> values;

  /// Broadcasts against a longer or wider index.
  std::int64_t position(const Shape& index) const {
    std::int64_t flat = 0;
    for (int axis = 0; axis < shape.size(); ++axis) {
      flat = flat * shape[axis] + (shape[axis] == 1 ? 0 : index[index.size() - shape.size() + axis]);
    }
    return flat;
  }
  double at(const Shape& index) const { return values[position(index)]; }
};

using Formula = std::function<double(const Shape&)>;

Twin twin_of(Tensor tensor, const Shape& shape, const Formula& formula) {
  Twin twin{std::move(tensor), shape, {}};
  for_each_index(shape, [&](const Shape& index) { twin.values.push_back(formula(index)); });
  return twin;
}

class Program {
 public:
  Program(int seed, Device device) : dice_(seed), device_(device), side_stream_(device) {
    const bool is_large = dice_.one_in(8);
    most_elements_ = is_large ? 100000 : 2000;
    for (std::int64_t& size : sizes_) {
      size = is_large ? dice_.one_of({2, 16, 33, 64, 100, 257, 4100, 70001}) : dice_.between(2, 12);
    }
    steps_ = !is_large && dice_.one_in(12) ? 300 : dice_.between(3, 24);
    generated_rarity_ = dice_.one_of({1, 3, 10});
    branch_rarity_ = dice_.between(1, 4);
    is_eventful_ = dice_.one_in(3);
  }

  void run() {
    for (int step = 0; step < steps_ && !testing::Test::HasFailure(); ++step) {
      if (live_.empty()) live_.push_back(fresh(random_shape()));
      const int chosen =
          dice_.one_in(branch_rarity_) ? dice_.below(std::ssize(live_)) : static_cast<int>(live_.size()) - 1;
      const StreamScope scope(is_eventful_ && dice_.one_in(4) ? side_stream_ : Stream::current(device_));
      if (is_eventful_ && dice_.one_in(20) && has_addresses_) export_memory(live_[chosen].tensor);
      if (dice_.one_in(10)) {
        write(live_[chosen]);
        continue;
      }
      Twin result = derive(live_[chosen]);
      if (!dice_.one_in(branch_rarity_) || live_.size() > 6) live_.erase(live_.begin() + chosen);
      if (!is_usable(result)) continue;
      if (is_eventful_ && dice_.one_in(10)) check(result);
      live_.push_back(std::move(result));
    }
    if (dice_.one_in(2)) std::erase_if(live_, [&](auto&) { return dice_.one_in(2); });
    for (const Twin& twin : live_) check(twin);
  }

 private:
  void note(const char* operation, const Twin& x) {
    log_ += std::string(operation) + " " + std::string(name_of(x.tensor.dtype())) + to_string(x.shape) + "\n";
  }

  void check(const Twin& twin) {
    if (is_eventful_ && dice_.one_in(2) && has_addresses_) {
      const Tensor destination = flip(empty_like(twin.tensor));
      export_memory(destination);
      eval_into(twin.tensor, destination);
      ASSERT_EQ(destination.to_vector<double>(), twin.values) << log_;
    }
    ASSERT_EQ(to_string(twin.tensor.shape()), to_string(twin.shape)) << log_;
    ASSERT_EQ(twin.tensor.to_vector<double>(), twin.values) << log_;
  }

  bool is_usable(const Twin& twin) const {
    return twin.tensor.defined() && std::ssize(twin.values) <= most_elements_ && twin.shape.size() <= 7 &&
           fits(twin, twin.tensor.dtype());
  }

  static bool is_within(const Twin& x, double limit) {
    return std::all_of(x.values.begin(), x.values.end(),
                       [&](double value) { return std::abs(value) <= limit; });
  }
  static bool fits(const Twin& x, DType dtype) { return is_within(x, size_of(dtype) <= 2 ? 256 : 1 << 20); }
  /// Whether sums of many such values, or of their products, stay exact in float32.
  static bool is_small(const Twin& x) { return is_within(x, 12); }

  DType random_dtype() {
    const DType dtype = dice_.one_of({float32, float32, float32, int32, int64, bfloat16, float16, float64});
    return device_.supports(dtype) ? dtype : float32;
  }
  std::int64_t random_size() { return dice_.one_in(8) ? 1 : sizes_[dice_.below(3)]; }

  Shape random_shape() {
    Shape shape;
    for (int left = dice_.between(1, 4); left > 0; --left) {
      shape.push_back(random_size());
      if (element_count(shape) > most_elements_) shape.pop_back();
    }
    return shape;
  }

  Twin fresh(const Shape& shape) { return fresh(shape, random_dtype(), -3, 3); }
  Twin fresh(const Shape& shape, DType dtype, int low, int high) {
    if (dice_.one_in(generated_rarity_)) {
      std::int64_t next = 0;
      const Tensor ramp = reshape(arange(element_count(shape), int64, device_), shape);
      return twin_of(astype(minimum((ramp & 7) + low, high), dtype), shape,
                     [&](auto&) { return std::min<std::int64_t>(next++ % 8 + low, high); });
    }
    Twin twin = twin_of({}, shape, [&](auto&) { return dice_.between(low, high); });
    // Uploaded in its own dtype, since a cast would have to be queued, and then flushed to be data.
    std::vector<char> bytes(twin.values.size() * size_of(dtype));
    for (std::size_t i = 0; i < twin.values.size(); ++i) {
      const std::uint64_t bits = to_bits(twin.values[i], dtype);
      std::memcpy(&bytes[i * size_of(dtype)], &bits, size_of(dtype));
    }
    twin.tensor = asarray(bytes.data(), shape, dtype, device_);
    return twin;
  }

  /// Something that broadcasts with `shape`; with `may_grow` false, to it.
  Twin partner(Shape shape, bool may_grow) {
    const auto start = static_cast<std::size_t>(dice_.below(std::ssize(live_)));
    for (std::size_t i = 0; i < live_.size() && !dice_.one_in(5); ++i) {
      const Twin& other = live_[(start + i) % live_.size()];
      const std::optional<Shape> both = try_broadcast(shape, other.shape);
      if (both && element_count(*both) <= most_elements_ && (may_grow || *both == shape)) return other;
    }
    for (std::int64_t& size : shape) size = dice_.one_in(3) ? 1 : size;
    return fresh(shape);
  }

  Twin derive(const Twin& x) {
    const int rank = x.shape.size();
    switch (dice_.below(rank == 0 ? 8 : 20)) {
      case 0: return fresh(random_shape());
      case 1:
        note("wrap", x);
        return twin_of(x.tensor % 7 - 3, x.shape,
                       [&](auto& i) { return x.at(i) - 7 * std::floor(x.at(i) / 7) - 3; });
      case 2: note("cast", x); return {astype(x.tensor, random_dtype()), x.shape, x.values};
      case 3:
      case 4:
      case 5: return combine(x, partner(x.shape, true));
      case 6: {
        note("reshape", x);
        const Shape shape = dice_.factors_of(std::ssize(x.values));
        return {reshape(x.tensor, shape), shape, x.values};
      }
      case 7: return broadcast(x);
      case 8:
      case 9: return permute(x);
      case 10:
      case 11: return view(x);
      case 12:
      case 13: return reduce(x, dice_.one_in(2));
      case 14:
      case 15: {
        const Twin folded = reduce(x, true);
        return is_usable(folded) ? combine(x, folded) : Twin{};
      }
      case 16: return gather(x);
      case 17: return join(x);
      default: return multiply_matrices(x);
    }
  }

  Twin combine(const Twin& a, const Twin& b) {
    note("combine", a);
    note("   with", b);
    // Promotion to a 16-bit float rounds in some plans and not in others.
    const DType dtype = result_type(a.tensor.dtype(), b.tensor.dtype());
    if (!fits(a, dtype) || !fits(b, dtype)) return {};
    const Shape shape = broadcast_shapes(a.shape, b.shape);
    const Tensor& x = a.tensor;
    const Tensor& y = b.tensor;
    switch (dice_.below(5)) {
      case 0: return twin_of(x + y, shape, [&](auto& i) { return a.at(i) + b.at(i); });
      case 1: return twin_of(x - y, shape, [&](auto& i) { return a.at(i) - b.at(i); });
      case 2: return twin_of(x * y, shape, [&](auto& i) { return a.at(i) * b.at(i); });
      case 3: return twin_of(maximum(x, y), shape, [&](auto& i) { return std::max(a.at(i), b.at(i)); });
      default:
        return twin_of(where(x < y, -x, y), shape,
                       [&](auto& i) { return a.at(i) < b.at(i) ? -a.at(i) : b.at(i); });
    }
  }

  Twin broadcast(const Twin& x) {
    note("broadcast", x);
    Shape shape = x.shape;
    shape.insert(0, 1);
    for (std::int64_t& size : shape) size = size == 1 && dice_.one_in(2) ? random_size() : size;
    if (std::any_of(shape.begin(), shape.end(), [&, total = 1.0](double size) mutable {
          return (total *= size) > static_cast<double>(most_elements_);
        })) {
      return x;
    }
    return twin_of(broadcast_to(x.tensor, shape), shape, [&](auto& i) { return x.at(i); });
  }

  Twin permute(const Twin& x) {
    note("permute", x);
    const Shape order = dice_.permutation(x.shape.size());
    Shape shape;
    for (const std::int64_t axis : order) shape.push_back(x.shape[axis]);
    return twin_of(permute_dims(x.tensor, order), shape, [&](const Shape& index) {
      Shape source = index;
      for (int axis = 0; axis < order.size(); ++axis) source[order[axis]] = index[axis];
      return x.at(source);
    });
  }

  struct Window {
    std::vector<Index> indices;
    Shape shape;
    Shape starts;
    Shape steps;

    Shape source(Shape index) const {
      for (int axis = 0; axis < index.size(); ++axis) index[axis] = starts[axis] + index[axis] * steps[axis];
      return index;
    }
  };

  Window random_window(const Shape& shape) {
    Window window;
    for (const std::int64_t size : shape) {
      const std::int64_t step = dice_.one_of({1, 1, 1, 1, 2, -1, -3});
      const std::int64_t skipped = dice_.one_in(3) ? dice_.below(size) : 0;
      const std::int64_t most = (size - 1 - skipped) / std::abs(step) + 1;
      const std::int64_t count = dice_.one_in(4) ? 1 + dice_.below(most) : most;
      const std::int64_t start = step > 0 ? skipped : size - 1 - skipped;
      const std::int64_t stop = start + count * step;
      window.indices.emplace_back(Slice{start, stop < 0 ? -size - 1 : stop, step});
      window.shape.push_back(count);
      window.starts.push_back(start);
      window.steps.push_back(step);
    }
    return window;
  }

  Twin view(const Twin& x) {
    note("slice", x);
    const Window window = random_window(x.shape);
    return twin_of(slice(x.tensor, window.indices), window.shape,
                   [&](auto& i) { return x.at(window.source(i)); });
  }

  void write(Twin& x) {
    note("write", x);
    const Window window = random_window(x.shape);
    Twin value = partner(window.shape, false);
    if (dice_.one_in(3)) {
      // Reads the very memory that it is about to replace.
      value = twin_of(-flip(slice(x.tensor, window.indices)), window.shape, [&](Shape index) {
        for (int axis = 0; axis < index.size(); ++axis) index[axis] = window.shape[axis] - 1 - index[axis];
        return -x.at(window.source(index));
      });
    }
    if (!is_small(value)) return;
    write_slice(x.tensor, window.indices, value.tensor);
    for_each_index(window.shape, [&](auto& i) { x.values[x.position(window.source(i))] = value.at(i); });
  }

  Twin reduce(const Twin& x, bool keepdims) {
    Shape axes = dice_.permutation(x.shape.size());
    const int kind = is_small(x) ? dice_.below(4) : dice_.between(2, 3);
    while (axes.size() > 1 && (kind == 3 || !dice_.one_in(3))) axes.pop_back();
    note(("reduce " + std::to_string(kind) + " over " + to_string(axes)).c_str(), x);
    Shape kept = x.shape;
    for (const std::int64_t axis : axes) kept[axis] = 1;
    Twin best = twin_of({}, kept, [&](auto&) { return -INFINITY; });
    Twin total = twin_of({}, kept, [&](auto&) { return 0; });
    Twin place = total;
    for_each_index(x.shape, [&](const Shape& index) {
      const std::int64_t at = best.position(index);
      total.values[at] += x.at(index);
      if (x.at(index) > best.values[at]) place.values[at] = static_cast<double>(index[axes[0]]);
      best.values[at] = std::max(best.values[at], x.at(index));
    });
    Twin& result = kind < 2 ? total : kind == 2 ? best : place;
    result.tensor = kind < 2    ? sum(x.tensor, Axes(axes), {keepdims})
                    : kind == 2 ? max(x.tensor, Axes(axes), {keepdims})
                                : argmax(x.tensor, static_cast<int>(axes[0]), {keepdims});
    for (int axis = kept.size() - 1; axis >= 0 && !keepdims; --axis) {
      if (std::count(axes.begin(), axes.end(), axis) != 0) result.shape.erase(axis);
    }
    return result;
  }

  Twin gather(const Twin& x) {
    note("gather", x);
    const int axis = dice_.below(x.shape.size());
    const auto size = static_cast<int>(x.shape[axis]);
    Shape shape = x.shape;
    shape[axis] = random_size();
    if (element_count(shape) > most_elements_) return x;
    const bool is_along = dice_.one_in(2);
    const Twin indices =
        fresh(is_along ? shape : Shape{shape[axis]}, dice_.one_of({int32, int64}), -size, size - 1);
    return twin_of(
        is_along ? take_along_axis(x.tensor, indices.tensor, axis) : take(x.tensor, indices.tensor, axis),
        shape, [&](Shape index) {
          const double given = is_along ? indices.at(index) : indices.values[index[axis]];
          index[axis] = (static_cast<int>(given) + size) % size;
          return x.at(index);
        });
  }

  Twin join(const Twin& x) {
    note("concat", x);
    const int axis = dice_.below(x.shape.size());
    Shape shape = x.shape;
    shape[axis] *= 2;
    return twin_of(concat({-x.tensor, x.tensor}, axis), shape, [&](Shape index) {
      const double sign = index[axis] < x.shape[axis] ? -1 : 1;
      index[axis] %= x.shape[axis];
      return sign * x.at(index);
    });
  }

  Twin multiply_matrices(const Twin& x) {
    const int rank = x.shape.size();
    const std::int64_t depth = x.shape.back();
    const std::int64_t columns = random_size();
    if (rank < 2 || !is_small(x) ||
        std::max<std::int64_t>(std::ssize(x.values), depth) * columns > 20 * most_elements_)
      return x;
    note("matmul", x);
    Twin right = fresh({columns, depth}, x.tensor.dtype(), -1, 1);
    if (dice_.one_in(3) && std::ssize(x.values) * x.shape[rank - 2] <= 20 * most_elements_) right = x;
    Shape shape = x.shape;
    shape.back() = right.shape[right.shape.size() - 2];
    const Tensor transposed = matrix_transpose(right.tensor);
    return twin_of(matmul(x.tensor, dice_.one_in(2) ? transposed : copy(transposed)), shape, [&](Shape row) {
      Shape column = row;
      column[rank - 2] = row.back();
      double total = 0;
      for (std::int64_t k = 0; k < depth; ++k) {
        row.back() = column.back() = k;
        total += x.at(row) * right.at(column);
      }
      return total;
    });
  }

  Dice dice_;
  Device device_;
  bool has_addresses_ = device_.info().has_addresses;
  Stream side_stream_;
  std::array<std::int64_t, 3> sizes_ = {};
  std::int64_t most_elements_;
  int steps_;
  int branch_rarity_;
  int generated_rarity_;
  bool is_eventful_;  ///< It changes streams, exports memory, and reads results along the way.
  std::vector<Twin> live_;
  std::string log_;
};

class RandomPrograms : public EngineTest {
 protected:
  static void run(Device device, int count, int& next) {
    for (; count > 0 && !HasFailure(); --count) {
      const int seed = GTEST_FLAG_GET(random_seed) + next++;
      SCOPED_TRACE(testing::Message() << "program " << seed << " on " << device.name());
      EXPECT_NO_THROW(Program(seed, device).run());
    }
  }
};

TEST_F(RandomPrograms, Fused) {
  static int next = 0;
  for (const Device device : devices()) run(device, device.info().software ? 6 : 25, next);
}

TEST_F(RandomPrograms, Unfused) {
  static int next = 0;
  set_fusion(false);
  run(Device::cpu(), 15, next);
}

TEST_F(RandomPrograms, Interpreted) {
  if (!RADDLE_WITH_INTERPRETER) GTEST_SKIP() << "This build has no interpreter.";
  static int next = 0;
  run(Device("interpreter"), 25, next);
  run(Device("interpreter:1"), 15, next);
}

}  // namespace
}  // namespace raddle
