#include <cmath>

#include "boundary.h"

using namespace raddle;
using namespace raddle::c;

namespace {

Labels list_from(const std::int64_t* values, std::int64_t count) {
  return checked_count(count) == 0 ? Labels() : Labels(&at(values), values + count);
}

/// `values` has each list in turn.
std::vector<Labels> lists_from(const std::int64_t* values, const std::int64_t* lengths, std::int64_t count) {
  std::vector<Labels> lists;
  for (const std::int64_t length : list_from(lengths, count)) {
    lists.push_back(list_from(values, length));
    values += length;
  }
  return lists;
}

/// A whole number may scale integers.
std::optional<Scalar> factor(const double* parts, DType dtype) {
  if (parts == nullptr) return {};
  const bool is_whole = parts[1] == 0 && std::abs(parts[0]) < 0x1p63 && std::trunc(parts[0]) == parts[0];
  return is_whole && is_integer(dtype) ? Scalar(static_cast<std::int64_t>(parts[0]))
                                       : number(parts[0], parts[1]);
}

}  // namespace

RADDLE_C_BINARY(raddle_matmul, matmul);

raddle_status raddle_vecdot(const raddle_tensor* a, const raddle_tensor* b, int32_t axis,
                            raddle_tensor** out) {
  return give(__func__, out, [&] { return vecdot(in(a), in(b), axis); });
}

raddle_status raddle_tensordot(const raddle_tensor* a, const raddle_tensor* b, const int64_t* a_axes,
                               const int64_t* b_axes, int32_t count, raddle_tensor** out) {
  return give(__func__, out,
              [&] { return tensordot(in(a), in(b), shape_from(a_axes, count), shape_from(b_axes, count)); });
}

raddle_status raddle_ragged_matmul(const raddle_tensor* a, const raddle_tensor* b,
                                   const raddle_tensor* group_sizes, raddle_tensor** out) {
  return give(__func__, out, [&] { return ragged_matmul(in(a), in(b), in(group_sizes)); });
}

raddle_status raddle_einsum(const char* equation, const raddle_tensor* const* operands, int64_t count,
                            raddle_tensor** out) {
  return give(__func__, out, [&] { return einsum(text_from(equation), tensors_from(operands, count)); });
}

raddle_status raddle_network_from_equation(const char* equation, raddle_network** out) {
  return give(__func__, out, [&] { return Network{text_from(equation)}; });
}

raddle_status raddle_network_from_labels(const int64_t* labels, const int64_t* ranks, int64_t count,
                                         const int64_t* output, int32_t output_rank, raddle_network** out) {
  return give(__func__, out, [&] {
    return Network{
        Subscripts(lists_from(labels, ranks, count),
                   output_rank < 0 ? std::nullopt : std::optional(list_from(output, output_rank)))};
  });
}

void raddle_network_free(raddle_network* network) { delete network; }

raddle_status raddle_network_set_path(raddle_network* network, const int64_t* positions, int64_t steps) {
  return guard(__func__, [&] {
    const Labels twos(checked_count(steps), 2);
    at(network).value.options.path = lists_from(positions, twos.data(), steps);
  });
}

raddle_status raddle_network_set_memory_limit(raddle_network* network, int64_t bytes) {
  return guard(__func__, [&] { at(network).value.options.memory_limit = bytes; });
}

raddle_status raddle_network_set_search(raddle_network* network, raddle_einsum_goal goal, double effort) {
  return guard(__func__, [&] {
    EinsumPlanOptions& options = at(network).value.options;
    options.minimize = choice(goal, EinsumGoal::time, "a goal");
    options.effort = effort;
  });
}

raddle_status raddle_einsum_plan_create(const raddle_network* network, const int64_t* sizes,
                                        const int64_t* ranks, int64_t count, raddle_dtype dtype,
                                        const char* device, raddle_einsum_plan** out) {
  return give(__func__, out, [&] {
    std::vector<Shape> shapes;
    for (const Labels& list : lists_from(sizes, ranks, count)) shapes.emplace_back(std::span(list));
    return EinsumPlan(in(network).subscripts, shapes, dtype_from(dtype), device_from(device),
                      in(network).options);
  });
}

void raddle_einsum_plan_free(raddle_einsum_plan* plan) { delete plan; }

raddle_status raddle_einsum_plan_cost(const raddle_einsum_plan* plan, double* flops, int64_t* peak_bytes,
                                      int64_t* slices) {
  return guard(__func__, [&] {
    at(flops) = in(plan).flops();
    at(peak_bytes) = in(plan).peak_bytes();
    at(slices) = in(plan).slices();
  });
}

raddle_status raddle_einsum_plan_path(const raddle_einsum_plan* plan, int64_t* positions, int64_t steps) {
  return guard(__func__, [&] {
    const EinsumPath path = in(plan).path();
    const std::int64_t pairs = path[0].size() == 2 ? std::ssize(path) : 0;
    if (steps != pairs) throw ValueError("the path has " + std::to_string(pairs) + " steps.");
    for (std::int64_t step = 0; step < steps; ++step)
      std::ranges::copy(path[step], &at(positions) + 2 * step);
  });
}

raddle_status raddle_einsum_plan_run(const raddle_einsum_plan* plan, const raddle_tensor* const* operands,
                                     int64_t count, raddle_semiring semiring, const double* alpha,
                                     const double* beta, const raddle_tensor* addend, raddle_tensor** out) {
  return give(__func__, out, [&] {
    return in(plan)(tensors_from(operands, count),
                    {choice(semiring, Semiring::max_times, "a semiring"), factor(alpha, in(plan).dtype()),
                     factor(beta, in(plan).dtype()), maybe(addend)});
  });
}

RADDLE_C_UNARY(raddle_linalg_inv, linalg::inv);
RADDLE_C_UNARY(raddle_linalg_det, linalg::det);
RADDLE_C_UNARY(raddle_linalg_eigvalsh, linalg::eigvalsh);
RADDLE_C_UNARY(raddle_linalg_svdvals, linalg::svdvals);
RADDLE_C_UNARY(raddle_linalg_trace, linalg::trace);

RADDLE_C_BINARY(raddle_linalg_solve, linalg::solve);
RADDLE_C_BINARY(raddle_linalg_outer, linalg::outer);
RADDLE_C_BINARY(raddle_linalg_cross, linalg::cross);

raddle_status raddle_linalg_cholesky(const raddle_tensor* x, int32_t upper, raddle_tensor** out) {
  return give(__func__, out, [&] { return linalg::cholesky(in(x), {upper != 0}); });
}

raddle_status raddle_linalg_qr(const raddle_tensor* x, int32_t complete, raddle_tensor** q,
                               raddle_tensor** r) {
  return give_all(__func__, std::array{q, r}, [&] {
    const auto [the_q, the_r] =
        linalg::qr(in(x), {complete != 0 ? linalg::QrMode::complete : linalg::QrMode::reduced});
    return std::array{the_q, the_r};
  });
}

raddle_status raddle_linalg_lu(const raddle_tensor* x, raddle_tensor** p, raddle_tensor** l,
                               raddle_tensor** u) {
  return give_all(__func__, std::array{p, l, u}, [&] {
    const auto [the_p, the_l, the_u] = linalg::lu(in(x));
    return std::array{the_p, the_l, the_u};
  });
}

raddle_status raddle_linalg_eigh(const raddle_tensor* x, raddle_tensor** values, raddle_tensor** vectors) {
  return give_all(__func__, std::array{values, vectors}, [&] {
    const auto [the_values, the_vectors] = linalg::eigh(in(x));
    return std::array{the_values, the_vectors};
  });
}

raddle_status raddle_linalg_svd(const raddle_tensor* x, int32_t full_matrices, raddle_tensor** u,
                                raddle_tensor** s, raddle_tensor** vh) {
  return give_all(__func__, std::array{u, s, vh}, [&] {
    const auto [the_u, the_s, the_vh] = linalg::svd(in(x), {full_matrices != 0});
    return std::array{the_u, the_s, the_vh};
  });
}

raddle_status raddle_linalg_truncated_svd(const raddle_tensor* x, int64_t max_rank, double cutoff,
                                          raddle_tensor** u, raddle_tensor** s, raddle_tensor** vh,
                                          raddle_tensor** discarded) {
  return give_all(__func__, std::array{u, s, vh, discarded}, [&] {
    const auto [the_u, the_s, the_vh, the_discarded] =
        linalg::truncated_svd(in(x), {unless_negative(max_rank), unless_negative(cutoff)});
    return std::array{the_u, the_s, the_vh, the_discarded};
  });
}

raddle_status raddle_linalg_slogdet(const raddle_tensor* x, raddle_tensor** sign, raddle_tensor** logabsdet) {
  return give_all(__func__, std::array{sign, logabsdet}, [&] {
    const auto [the_sign, the_logabsdet] = linalg::slogdet(in(x));
    return std::array{the_sign, the_logabsdet};
  });
}

raddle_status raddle_linalg_pinv(const raddle_tensor* x, double rtol, raddle_tensor** out) {
  return give(__func__, out, [&] { return linalg::pinv(in(x), unless_negative(rtol)); });
}

raddle_status raddle_linalg_matrix_rank(const raddle_tensor* x, double rtol, raddle_tensor** out) {
  return give(__func__, out, [&] { return linalg::matrix_rank(in(x), unless_negative(rtol)); });
}

raddle_status raddle_linalg_matrix_power(const raddle_tensor* x, int64_t n, raddle_tensor** out) {
  return give(__func__, out, [&] { return linalg::matrix_power(in(x), n); });
}

raddle_status raddle_linalg_vector_norm(const raddle_tensor* x, const int64_t* axes, int32_t count,
                                        double ord, int32_t keepdims, raddle_tensor** out) {
  return give(__func__, out, [&] {
    return linalg::vector_norm(in(x), axes_from(axes, count), {ord, keepdims != 0});
  });
}
