#include "boundary.h"

using namespace raddle;
using namespace raddle::c;

namespace {

std::vector<Index> slices_from(const std::int64_t* starts, const std::int64_t* stops,
                               const std::int64_t* steps, int count) {
  const Shape first = shape_from(starts, count);
  const Shape stop = shape_from(stops, count);
  const Shape step = steps != nullptr ? shape_from(steps, count) : Shape::filled(count, 1);
  std::vector<Index> slices(count);
  for (int axis = 0; axis < count; ++axis) slices[axis] = Slice{first[axis], stop[axis], step[axis]};
  return slices;
}

}  // namespace

#define RADDLE_C_FFT(symbol, function)                                                                \
  raddle_status symbol(const raddle_tensor* x, int64_t n, int32_t axis, raddle_fft_norm norm,         \
                       raddle_tensor** out) {                                                         \
    return give(__func__, out, [&] {                                                                  \
      return function(in(x), {unless_negative(n), axis, choice(norm, fft::Norm::forward, "a norm")}); \
    });                                                                                               \
  }                                                                                                   \
  static_assert(true)

raddle_status raddle_full(const int64_t* shape, int32_t ndim, double real, double imag, raddle_dtype dtype,
                          const char* device, raddle_tensor** out) {
  return give(__func__, out, [&] {
    return full(shape_from(shape, ndim), number(real, imag), dtype_from(dtype), device_from(device));
  });
}

raddle_status raddle_full_integer(const int64_t* shape, int32_t ndim, int64_t value, raddle_dtype dtype,
                                  const char* device, raddle_tensor** out) {
  return give(__func__, out,
              [&] { return full(shape_from(shape, ndim), value, dtype_from(dtype), device_from(device)); });
}

raddle_status raddle_arange(int64_t start, int64_t stop, int64_t step, raddle_dtype dtype, const char* device,
                            raddle_tensor** out) {
  return give(__func__, out,
              [&] { return arange(start, stop, step, dtype_from(dtype), device_from(device)); });
}

raddle_status raddle_linspace(double start, double stop, int64_t count, raddle_dtype dtype,
                              const char* device, raddle_tensor** out) {
  return give(__func__, out,
              [&] { return linspace(start, stop, count, dtype_from(dtype), device_from(device)); });
}

raddle_status raddle_eye(int64_t rows, int64_t columns, int64_t k, raddle_dtype dtype, const char* device,
                         raddle_tensor** out) {
  return give(__func__, out, [&] { return eye(rows, columns, k, dtype_from(dtype), device_from(device)); });
}

raddle_status raddle_tril(const raddle_tensor* x, int64_t k, raddle_tensor** out) {
  return give(__func__, out, [&] { return tril(in(x), k); });
}

raddle_status raddle_triu(const raddle_tensor* x, int64_t k, raddle_tensor** out) {
  return give(__func__, out, [&] { return triu(in(x), k); });
}

raddle_status raddle_random_seed(uint64_t seed) {
  return guard(__func__, [&] { random::seed(seed); });
}

raddle_status raddle_random_uniform(const int64_t* shape, int32_t ndim, raddle_dtype dtype,
                                    const char* device, raddle_tensor** out) {
  return give(__func__, out, [&] {
    return random::uniform(shape_from(shape, ndim), dtype_from(dtype), device_from(device));
  });
}

raddle_status raddle_random_normal(const int64_t* shape, int32_t ndim, raddle_dtype dtype, const char* device,
                                   raddle_tensor** out) {
  return give(__func__, out, [&] {
    return random::normal(shape_from(shape, ndim), dtype_from(dtype), device_from(device));
  });
}

raddle_status raddle_random_randint(int64_t low, int64_t high, const int64_t* shape, int32_t ndim,
                                    raddle_dtype dtype, const char* device, raddle_tensor** out) {
  return give(__func__, out, [&] {
    return random::randint(low, high, shape_from(shape, ndim), dtype_from(dtype), device_from(device));
  });
}

raddle_status raddle_random_categorical(const raddle_tensor* logits, int32_t axis, raddle_tensor** out) {
  return give(__func__, out, [&] { return random::categorical(in(logits), {.axis = axis}); });
}

raddle_status raddle_astype(const raddle_tensor* x, raddle_dtype dtype, raddle_tensor** out) {
  return give(__func__, out, [&] { return astype(in(x), dtype_from(dtype)); });
}

raddle_status raddle_bitcast(const raddle_tensor* x, raddle_dtype dtype, raddle_tensor** out) {
  return give(__func__, out, [&] { return bitcast(in(x), dtype_from(dtype)); });
}

RADDLE_C_UNARY(raddle_negative, negative);
RADDLE_C_UNARY(raddle_abs, abs);
RADDLE_C_UNARY(raddle_sign, sign);
RADDLE_C_UNARY(raddle_square, square);
RADDLE_C_UNARY(raddle_floor, floor);
RADDLE_C_UNARY(raddle_ceil, ceil);
RADDLE_C_UNARY(raddle_trunc, trunc);
RADDLE_C_UNARY(raddle_round, round);
RADDLE_C_UNARY(raddle_reciprocal, reciprocal);
RADDLE_C_UNARY(raddle_sqrt, sqrt);
RADDLE_C_UNARY(raddle_rsqrt, rsqrt);
RADDLE_C_UNARY(raddle_exp, exp);
RADDLE_C_UNARY(raddle_exp2, exp2);
RADDLE_C_UNARY(raddle_expm1, expm1);
RADDLE_C_UNARY(raddle_log, log);
RADDLE_C_UNARY(raddle_log1p, log1p);
RADDLE_C_UNARY(raddle_log2, log2);
RADDLE_C_UNARY(raddle_log10, log10);
RADDLE_C_UNARY(raddle_sin, sin);
RADDLE_C_UNARY(raddle_cos, cos);
RADDLE_C_UNARY(raddle_tan, tan);
RADDLE_C_UNARY(raddle_asin, asin);
RADDLE_C_UNARY(raddle_acos, acos);
RADDLE_C_UNARY(raddle_atan, atan);
RADDLE_C_UNARY(raddle_sinh, sinh);
RADDLE_C_UNARY(raddle_cosh, cosh);
RADDLE_C_UNARY(raddle_tanh, tanh);
RADDLE_C_UNARY(raddle_asinh, asinh);
RADDLE_C_UNARY(raddle_acosh, acosh);
RADDLE_C_UNARY(raddle_atanh, atanh);
RADDLE_C_UNARY(raddle_erf, erf);
RADDLE_C_UNARY(raddle_erfc, erfc);
RADDLE_C_UNARY(raddle_isnan, isnan);
RADDLE_C_UNARY(raddle_isinf, isinf);
RADDLE_C_UNARY(raddle_isfinite, isfinite);
RADDLE_C_UNARY(raddle_signbit, signbit);
RADDLE_C_UNARY(raddle_logical_not, logical_not);
RADDLE_C_UNARY(raddle_bitwise_invert, bitwise_invert);
RADDLE_C_UNARY(raddle_real, real);
RADDLE_C_UNARY(raddle_imag, imag);
RADDLE_C_UNARY(raddle_conj, conj);
RADDLE_C_UNARY(raddle_angle, angle);
RADDLE_C_UNARY(raddle_view_as_real, view_as_real);
RADDLE_C_UNARY(raddle_view_as_complex, view_as_complex);

RADDLE_C_BINARY(raddle_add, add);
RADDLE_C_BINARY(raddle_subtract, subtract);
RADDLE_C_BINARY(raddle_multiply, multiply);
RADDLE_C_BINARY(raddle_divide, divide);
RADDLE_C_BINARY(raddle_floor_divide, floor_divide);
RADDLE_C_BINARY(raddle_remainder, remainder);
RADDLE_C_BINARY(raddle_pow, pow);
RADDLE_C_BINARY(raddle_maximum, maximum);
RADDLE_C_BINARY(raddle_minimum, minimum);
RADDLE_C_BINARY(raddle_atan2, atan2);
RADDLE_C_BINARY(raddle_hypot, hypot);
RADDLE_C_BINARY(raddle_logaddexp, logaddexp);
RADDLE_C_BINARY(raddle_copysign, copysign);
RADDLE_C_BINARY(raddle_equal, equal);
RADDLE_C_BINARY(raddle_not_equal, not_equal);
RADDLE_C_BINARY(raddle_less, less);
RADDLE_C_BINARY(raddle_less_equal, less_equal);
RADDLE_C_BINARY(raddle_greater, greater);
RADDLE_C_BINARY(raddle_greater_equal, greater_equal);
RADDLE_C_BINARY(raddle_logical_and, logical_and);
RADDLE_C_BINARY(raddle_logical_or, logical_or);
RADDLE_C_BINARY(raddle_logical_xor, logical_xor);
RADDLE_C_BINARY(raddle_bitwise_and, bitwise_and);
RADDLE_C_BINARY(raddle_bitwise_or, bitwise_or);
RADDLE_C_BINARY(raddle_bitwise_xor, bitwise_xor);
RADDLE_C_BINARY(raddle_bitwise_left_shift, bitwise_left_shift);
RADDLE_C_BINARY(raddle_bitwise_right_shift, bitwise_right_shift);
RADDLE_C_BINARY(raddle_make_complex, make_complex);
RADDLE_C_BINARY(raddle_polar, polar);

raddle_status raddle_fma(const raddle_tensor* a, const raddle_tensor* b, const raddle_tensor* c,
                         raddle_tensor** out) {
  return give(__func__, out, [&] { return fma(in(a), in(b), in(c)); });
}

raddle_status raddle_where(const raddle_tensor* condition, const raddle_tensor* a, const raddle_tensor* b,
                           raddle_tensor** out) {
  return give(__func__, out, [&] { return where(in(condition), in(a), in(b)); });
}

RADDLE_C_UNARY(raddle_contiguous, contiguous);
RADDLE_C_UNARY(raddle_copy, copy);
RADDLE_C_UNARY(raddle_matrix_transpose, matrix_transpose);

raddle_status raddle_reshape(const raddle_tensor* x, const int64_t* shape, int32_t count,
                             raddle_tensor** out) {
  return give(__func__, out, [&] { return reshape(in(x), shape_from(shape, count)); });
}

raddle_status raddle_broadcast_to(const raddle_tensor* x, const int64_t* shape, int32_t count,
                                  raddle_tensor** out) {
  return give(__func__, out, [&] { return broadcast_to(in(x), shape_from(shape, count)); });
}

raddle_status raddle_permute_dims(const raddle_tensor* x, const int64_t* axes, int32_t count,
                                  raddle_tensor** out) {
  return give(__func__, out, [&] { return permute_dims(in(x), shape_from(axes, count)); });
}

raddle_status raddle_tile(const raddle_tensor* x, const int64_t* repetitions, int32_t count,
                          raddle_tensor** out) {
  return give(__func__, out, [&] { return tile(in(x), shape_from(repetitions, count)); });
}

raddle_status raddle_flip(const raddle_tensor* x, const int64_t* axes, int32_t count, raddle_tensor** out) {
  return give(__func__, out, [&] { return flip(in(x), axes_from(axes, count)); });
}

raddle_status raddle_roll(const raddle_tensor* x, int64_t shift, int32_t axis, raddle_tensor** out) {
  return give(__func__, out, [&] { return roll(in(x), {shift}, axis); });
}

raddle_status raddle_diagonal(const raddle_tensor* x, int64_t offset, int32_t axis1, int32_t axis2,
                              raddle_tensor** out) {
  return give(__func__, out, [&] { return diagonal(in(x), offset, axis1, axis2); });
}

raddle_status raddle_concat(const raddle_tensor* const* tensors, int64_t count, int32_t axis,
                            raddle_tensor** out) {
  return give(__func__, out, [&] { return concat(tensors_from(tensors, count), axis); });
}

raddle_status raddle_stack(const raddle_tensor* const* tensors, int64_t count, int32_t axis,
                           raddle_tensor** out) {
  return give(__func__, out, [&] { return stack(tensors_from(tensors, count), axis); });
}

raddle_status raddle_nn_pad(const raddle_tensor* x, const int64_t* widths, int32_t count,
                            raddle_pad_mode mode, double value, raddle_tensor** out) {
  return give(__func__, out, [&] {
    return nn::pad(in(x), shape_from(widths, count), choice(mode, PadMode::circular, "a pad mode"), value);
  });
}

raddle_status raddle_slice(const raddle_tensor* x, const int64_t* starts, const int64_t* stops,
                           const int64_t* steps, int32_t count, raddle_tensor** out) {
  return give(__func__, out, [&] { return slice(in(x), slices_from(starts, stops, steps, count)); });
}

raddle_status raddle_write_slice(raddle_tensor* x, const int64_t* starts, const int64_t* stops,
                                 const int64_t* steps, int32_t count, const raddle_tensor* value) {
  return guard(__func__, [&] {
    write_slice(at(x).value, slices_from(starts, stops, steps, count), Tensor(in(value)));
  });
}

raddle_status raddle_take(const raddle_tensor* x, const raddle_tensor* indices, int32_t axis,
                          raddle_tensor** out) {
  return give(__func__, out, [&] { return take(in(x), in(indices), axis); });
}

raddle_status raddle_take_along_axis(const raddle_tensor* x, const raddle_tensor* indices, int32_t axis,
                                     raddle_tensor** out) {
  return give(__func__, out, [&] { return take_along_axis(in(x), in(indices), axis); });
}

raddle_status raddle_scatter(const raddle_tensor* x, const raddle_tensor* indices,
                             const raddle_tensor* values, int32_t axis, raddle_scatter_reduce reduce,
                             raddle_tensor** out) {
  return give(__func__, out, [&] {
    return scatter(in(x), in(indices), in(values), axis,
                   {choice(reduce, ScatterReduce::min, "a way to scatter")});
  });
}

raddle_status raddle_index_copy(const raddle_tensor* x, const raddle_tensor* indices,
                                const raddle_tensor* values, int32_t axis, raddle_scatter_reduce reduce,
                                raddle_tensor** out) {
  return give(__func__, out, [&] {
    return index_copy(in(x), in(indices), in(values), axis,
                      {choice(reduce, ScatterReduce::min, "a way to scatter")});
  });
}

RADDLE_C_BINARY(raddle_gather_nd, gather_nd);
RADDLE_C_BINARY(raddle_masked_select, masked_select);

RADDLE_C_UNARY(raddle_unique_values, unique_values);

raddle_status raddle_masked_fill(const raddle_tensor* x, const raddle_tensor* mask,
                                 const raddle_tensor* value, raddle_tensor** out) {
  return give(__func__, out, [&] { return masked_fill(in(x), in(mask), in(value)); });
}

raddle_status raddle_causal_mask(int64_t queries, int64_t keys, const char* device, raddle_tensor** out) {
  return give(__func__, out, [&] { return causal_mask(queries, keys, device_from(device)); });
}

raddle_status raddle_length_mask(const raddle_tensor* lengths, int64_t max_length, raddle_tensor** out) {
  return give(__func__, out, [&] { return length_mask(in(lengths), max_length); });
}

RADDLE_C_REDUCTION(raddle_sum, sum);
RADDLE_C_REDUCTION(raddle_prod, prod);
RADDLE_C_REDUCTION(raddle_mean, mean);
RADDLE_C_REDUCTION(raddle_max, max);
RADDLE_C_REDUCTION(raddle_min, min);
RADDLE_C_REDUCTION(raddle_any, any);
RADDLE_C_REDUCTION(raddle_all, all);
RADDLE_C_REDUCTION(raddle_count_nonzero, count_nonzero);

raddle_status raddle_var(const raddle_tensor* x, const int64_t* axes, int32_t count, double correction,
                         int32_t keepdims, raddle_tensor** out) {
  return give(__func__, out, [&] { return var(in(x), axes_from(axes, count), {correction, keepdims != 0}); });
}

RADDLE_C_ALONG(raddle_argmax, argmax);
RADDLE_C_ALONG(raddle_argmin, argmin);
RADDLE_C_ALONG(raddle_cumulative_sum, cumulative_sum);
RADDLE_C_ALONG(raddle_cumulative_prod, cumulative_prod);
RADDLE_C_ALONG(raddle_cumulative_max, cumulative_max);
RADDLE_C_ALONG(raddle_cumulative_min, cumulative_min);

raddle_status raddle_sort(const raddle_tensor* x, int32_t axis, int32_t descending, raddle_tensor** out) {
  return give(__func__, out, [&] { return sort(in(x), axis, {descending != 0}); });
}

raddle_status raddle_argsort(const raddle_tensor* x, int32_t axis, int32_t descending, raddle_tensor** out) {
  return give(__func__, out, [&] { return argsort(in(x), axis, {descending != 0}); });
}

raddle_status raddle_top_k(const raddle_tensor* x, int64_t k, int32_t axis, int32_t largest,
                           raddle_tensor** values, raddle_tensor** indices) {
  return give_all(__func__, std::array{values, indices}, [&] {
    const auto [the_values, the_indices] = top_k(in(x), k, axis, {largest != 0});
    return std::array{the_values, the_indices};
  });
}

raddle_status raddle_searchsorted(const raddle_tensor* sorted, const raddle_tensor* values, int32_t right,
                                  raddle_tensor** out) {
  return give(__func__, out, [&] { return searchsorted(in(sorted), in(values), {.right = right != 0}); });
}

RADDLE_C_FFT(raddle_fft_fft, fft::fft);
RADDLE_C_FFT(raddle_fft_ifft, fft::ifft);
RADDLE_C_FFT(raddle_fft_rfft, fft::rfft);
RADDLE_C_FFT(raddle_fft_irfft, fft::irfft);

raddle_status raddle_fft_fftn(const raddle_tensor* x, const int64_t* axes, int32_t count,
                              raddle_fft_norm norm, raddle_tensor** out) {
  return give(__func__, out, [&] {
    return fft::fftn(in(x),
                     {.axes = axes_from(axes, count), .norm = choice(norm, fft::Norm::forward, "a norm")});
  });
}

raddle_status raddle_fft_ifftn(const raddle_tensor* x, const int64_t* axes, int32_t count,
                               raddle_fft_norm norm, raddle_tensor** out) {
  return give(__func__, out, [&] {
    return fft::ifftn(in(x),
                      {.axes = axes_from(axes, count), .norm = choice(norm, fft::Norm::forward, "a norm")});
  });
}

raddle_status raddle_audio_load(const char* path, int64_t rate, const char* device, raddle_tensor** out) {
  return give(__func__, out, [&] {
    return audio::load(text_from(path), {.rate = rate, .device = device_from(device)}).samples;
  });
}

raddle_status raddle_audio_stft(const raddle_tensor* x, int64_t n_fft, int64_t hop_length,
                                const raddle_tensor* window, raddle_tensor** out) {
  return give(__func__, out,
              [&] { return audio::stft(in(x), n_fft, {.hop_length = hop_length, .window = maybe(window)}); });
}

raddle_status raddle_audio_log_mel(const raddle_tensor* x, int64_t n_mels, raddle_tensor** out) {
  return give(__func__, out, [&] { return audio::log_mel(in(x), audio::FrontEnd::whisper(n_mels)); });
}
