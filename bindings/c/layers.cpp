#include "boundary.h"

using namespace raddle;
using namespace raddle::c;

namespace {

template <typename Function>
Function for_axes(int axes, const std::array<Function, 3>& functions) {
  if (axes < 1 || axes > 3)
    throw ValueError("there are 1 to 3 spatial axes, not " + std::to_string(axes) + ".");
  return functions[axes - 1];
}

Shape sizes_or(const std::int64_t* sizes, int count, const Shape& otherwise) {
  return sizes != nullptr ? shape_from(sizes, count) : otherwise;
}

}  // namespace

RADDLE_C_UNARY(raddle_nn_relu, nn::relu);
RADDLE_C_UNARY(raddle_nn_sigmoid, nn::sigmoid);
RADDLE_C_UNARY(raddle_nn_silu, nn::silu);
RADDLE_C_UNARY(raddle_nn_mish, nn::mish);
RADDLE_C_UNARY(raddle_nn_selu, nn::selu);
RADDLE_C_UNARY(raddle_nn_softplus, nn::softplus);
RADDLE_C_UNARY(raddle_nn_hardswish, nn::hardswish);
RADDLE_C_UNARY(raddle_nn_gelu, nn::gelu);

raddle_status raddle_nn_gelu_tanh(const raddle_tensor* x, raddle_tensor** out) {
  return give(__func__, out, [&] { return nn::gelu(in(x), {nn::GeluApproximation::tanh}); });
}

raddle_status raddle_nn_leaky_relu(const raddle_tensor* x, double negative_slope, raddle_tensor** out) {
  return give(__func__, out, [&] { return nn::leaky_relu(in(x), negative_slope); });
}

RADDLE_C_BINARY(raddle_nn_swiglu, nn::swiglu);
RADDLE_C_BINARY(raddle_nn_embedding, nn::embedding);

RADDLE_C_ALONG(raddle_nn_softmax, nn::softmax);
RADDLE_C_ALONG(raddle_nn_log_softmax, nn::log_softmax);

RADDLE_C_REDUCTION(raddle_nn_logsumexp, nn::logsumexp);

raddle_status raddle_nn_cross_entropy(const raddle_tensor* logits, const raddle_tensor* target,
                                      raddle_tensor** out) {
  return give(__func__, out, [&] { return nn::cross_entropy(in(logits), in(target)); });
}

raddle_status raddle_nn_linear(const raddle_tensor* x, const raddle_tensor* weight, const raddle_tensor* bias,
                               raddle_tensor** out) {
  return give(__func__, out, [&] { return nn::linear(in(x), in(weight), maybe(bias)); });
}

raddle_status raddle_nn_layer_norm(const raddle_tensor* x, const raddle_tensor* weight,
                                   const raddle_tensor* bias, double eps, raddle_tensor** out) {
  return give(__func__, out, [&] { return nn::layer_norm(in(x), maybe(weight), maybe(bias), eps); });
}

raddle_status raddle_nn_rms_norm(const raddle_tensor* x, const raddle_tensor* weight, double eps,
                                 raddle_tensor** out) {
  return give(__func__, out, [&] { return nn::rms_norm(in(x), maybe(weight), eps); });
}

raddle_status raddle_nn_group_norm(const raddle_tensor* x, int64_t groups, const raddle_tensor* weight,
                                   const raddle_tensor* bias, double eps, raddle_tensor** out) {
  return give(__func__, out, [&] { return nn::group_norm(in(x), groups, maybe(weight), maybe(bias), eps); });
}

raddle_status raddle_nn_batch_norm(const raddle_tensor* x, const raddle_tensor* mean,
                                   const raddle_tensor* variance, const raddle_tensor* weight,
                                   const raddle_tensor* bias, double eps, raddle_tensor** out) {
  return give(__func__, out,
              [&] { return nn::batch_norm(in(x), in(mean), in(variance), maybe(weight), maybe(bias), eps); });
}

raddle_status raddle_nn_add_rms_norm(const raddle_tensor* x, const raddle_tensor* residual,
                                     const raddle_tensor* weight, double eps, raddle_tensor** normalized,
                                     raddle_tensor** sum) {
  return give_all(__func__, std::array{normalized, sum}, [&] {
    const auto [the_normalized, the_sum] = nn::add_rms_norm(in(x), in(residual), maybe(weight), eps);
    return std::array{the_normalized, the_sum};
  });
}

raddle_status raddle_nn_rope(const raddle_tensor* x, const raddle_tensor* positions, int64_t offset,
                             double base, int32_t interleaved, raddle_tensor** out) {
  return give(__func__, out, [&] {
    return nn::rope(
        in(x),
        {.offset = offset, .base = base, .interleaved = interleaved != 0, .positions = maybe(positions)});
  });
}

raddle_status raddle_nn_attention(const raddle_tensor* q, const raddle_tensor* k, const raddle_tensor* v,
                                  const raddle_tensor* mask, int32_t causal, double scale,
                                  raddle_tensor** out) {
  return give(__func__, out, [&] {
    return nn::attention(in(q), in(k), in(v),
                         {.mask = maybe(mask), .causal = causal != 0, .scale = unless_negative(scale)});
  });
}

raddle_status raddle_nn_paged_attention(const raddle_tensor* q, const raddle_tensor* key_pages,
                                        const raddle_tensor* value_pages, const raddle_tensor* page_table,
                                        const raddle_tensor* key_lengths, int32_t causal, double scale,
                                        raddle_tensor** out) {
  return give(__func__, out, [&] {
    return nn::attention(in(q), in(key_pages), in(value_pages),
                         {.causal = causal != 0,
                          .scale = unless_negative(scale),
                          .key_lengths = in(key_lengths),
                          .page_table = in(page_table)});
  });
}

raddle_status raddle_nn_conv(const raddle_tensor* x, const raddle_tensor* weight, const raddle_tensor* bias,
                             int32_t axes, const int64_t* stride, const int64_t* padding,
                             const int64_t* dilation, int64_t groups, raddle_tensor** out) {
  return give(__func__, out, [&] {
    return for_axes(axes, std::array{nn::conv1d, nn::conv2d, nn::conv3d})(
        in(x), in(weight), maybe(bias),
        {sizes_or(stride, axes, {1}), sizes_or(padding, axes, {0}), sizes_or(dilation, axes, {1}), groups});
  });
}

raddle_status raddle_nn_conv_transpose(const raddle_tensor* x, const raddle_tensor* weight,
                                       const raddle_tensor* bias, int32_t axes, const int64_t* stride,
                                       const int64_t* padding, const int64_t* output_padding,
                                       const int64_t* dilation, int64_t groups, raddle_tensor** out) {
  return give(__func__, out, [&] {
    return for_axes(axes, std::array{nn::conv_transpose1d, nn::conv_transpose2d, nn::conv_transpose3d})(
        in(x), in(weight), maybe(bias),
        {sizes_or(stride, axes, {1}), sizes_or(padding, axes, {0}), sizes_or(output_padding, axes, {0}),
         groups, sizes_or(dilation, axes, {1})});
  });
}

raddle_status raddle_nn_max_pool(const raddle_tensor* x, int32_t axes, const int64_t* kernel_size,
                                 const int64_t* stride, const int64_t* padding, raddle_tensor** out) {
  return give(__func__, out, [&] {
    return for_axes(axes, std::array{nn::max_pool1d, nn::max_pool2d, nn::max_pool3d})(
        in(x), shape_from(kernel_size, axes), {sizes_or(stride, axes, {}), sizes_or(padding, axes, {0})});
  });
}

raddle_status raddle_nn_avg_pool(const raddle_tensor* x, int32_t axes, const int64_t* kernel_size,
                                 const int64_t* stride, const int64_t* padding, raddle_tensor** out) {
  return give(__func__, out, [&] {
    return for_axes(axes, std::array{nn::avg_pool1d, nn::avg_pool2d, nn::avg_pool3d})(
        in(x), shape_from(kernel_size, axes), {sizes_or(stride, axes, {}), sizes_or(padding, axes, {0})});
  });
}

raddle_status raddle_nn_interpolate(const raddle_tensor* x, const int64_t* size, int32_t axes,
                                    raddle_interpolation mode, int32_t align_corners, raddle_tensor** out) {
  return give(__func__, out, [&] {
    return nn::interpolate(in(x), {.size = shape_from(size, axes),
                                   .mode = choice(mode, nn::Interpolation::area, "an interpolation"),
                                   .align_corners = align_corners != 0});
  });
}

raddle_status raddle_moe_route(const raddle_tensor* logits, int64_t k, int32_t normalize,
                               raddle_tensor** weights, raddle_tensor** experts) {
  return give_all(__func__, std::array{weights, experts}, [&] {
    const auto [the_weights, the_experts] = moe::route(in(logits), k, {.normalize = normalize != 0});
    return std::array{the_weights, the_experts};
  });
}

raddle_status raddle_moe_layer(const raddle_tensor* x, const raddle_tensor* weights,
                               const raddle_tensor* experts, const raddle_tensor* gate,
                               const raddle_tensor* up, const raddle_tensor* down, raddle_tensor** out) {
  return give(__func__, out, [&] {
    return moe::layer(in(x), {in(weights), in(experts)}, in(gate), in(up), in(down));
  });
}

raddle_status raddle_recurrent_linear_recurrence(const raddle_tensor* a, const raddle_tensor* b, int32_t axis,
                                                 const raddle_tensor* initial_state, raddle_tensor** output,
                                                 raddle_tensor** state) {
  return give_all(__func__, std::array{output, state}, [&] {
    const auto [the_output, the_state] =
        recurrent::linear_recurrence(in(a), in(b), {axis, maybe(initial_state)});
    return std::array{the_output, the_state};
  });
}

raddle_status raddle_recurrent_selective_scan(const raddle_tensor* x, const raddle_tensor* delta,
                                              const raddle_tensor* a, const raddle_tensor* b,
                                              const raddle_tensor* c, const raddle_tensor* initial_state,
                                              raddle_tensor** output, raddle_tensor** state) {
  return give_all(__func__, std::array{output, state}, [&] {
    const auto [the_output, the_state] = recurrent::selective_scan(in(x), in(delta), in(a), in(b), in(c),
                                                                   {.initial_state = maybe(initial_state)});
    return std::array{the_output, the_state};
  });
}

raddle_status raddle_recurrent_gated_delta_rule(const raddle_tensor* q, const raddle_tensor* k,
                                                const raddle_tensor* v, const raddle_tensor* g,
                                                const raddle_tensor* beta, const raddle_tensor* initial_state,
                                                raddle_tensor** output, raddle_tensor** state) {
  return give_all(__func__, std::array{output, state}, [&] {
    const auto [the_output, the_state] = recurrent::gated_delta_rule(in(q), in(k), in(v), in(g), in(beta),
                                                                     {.initial_state = maybe(initial_state)});
    return std::array{the_output, the_state};
  });
}

raddle_status raddle_quant_quantize(const raddle_tensor* x, const char* format, int64_t group_size,
                                    raddle_quantized** out) {
  return give(__func__, out, [&] {
    return quant::quantize(in(x), quant::format_from_name(text_from(format)),
                           {.group_size = unless_negative(group_size)});
  });
}

void raddle_quantized_free(raddle_quantized* q) { delete q; }

raddle_status raddle_quant_dequantize(const raddle_quantized* q, raddle_dtype dtype, raddle_tensor** out) {
  return give(__func__, out, [&] { return quant::dequantize(in(q), dtype_from(dtype)); });
}

raddle_status raddle_quant_linear(const raddle_tensor* x, const raddle_quantized* weight,
                                  const raddle_tensor* bias, raddle_tensor** out) {
  return give(__func__, out, [&] { return nn::linear(in(x), in(weight), maybe(bias)); });
}
