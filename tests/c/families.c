// Some operations of each family, on values that can be checked by hand.

#include <math.h>

#include "testing.h"

#define TENSORS(...) ((const raddle_tensor*[]){__VA_ARGS__})

static void test_arrays(void) {
  const raddle_tensor* x = SHAPED(GET(arange, 1, 7, 1, RADDLE_FLOAT32, NULL), 2, 3);
  const raddle_tensor* two = GET(full, NULL, 0, 2, 0, RADDLE_FLOAT32, NULL);
  EXPECT(GET(fma, x, two, GET(exp, GET(subtract, x, x))), 3, 5, 7, 9, 11, 13);
  EXPECT(GET(where, GET(greater, x, two), two, x), 1, 2, 2, 2, 2, 2);
  EXPECT(GET(bitcast, FLOATS(1), RADDLE_INT32), 0x3f800000);
  EXPECT(GET(imag, GET(conj, GET(full, LIST(1), 3, 4, RADDLE_COMPLEX64, NULL))), -4);
  EXPECT(GET(triu, x, 1), 0, 2, 3, 0, 0, 6);
  EXPECT(GET(concat, TENSORS(x, x), 2, 1), 1, 2, 3, 1, 2, 3, 4, 5, 6, 4, 5, 6);
  EXPECT(GET(permute_dims, x, LIST(1, 0)), 1, 4, 2, 5, 3, 6);
  EXPECT(GET(nn_pad, FLOATS(1, 2, 3), LIST(1, 0), RADDLE_PAD_REFLECT, 0), 2, 1, 2, 3);
  EXPECT(GET(slice, x, (int64_t[]){1, INT64_MAX}, (int64_t[]){INT64_MAX, INT64_MIN}, LIST(1, -2)), 6, 4);
  raddle_tensor* changed = GET(tensor_share, x);
  OK(raddle_write_slice(changed, (int64_t[]){0}, (int64_t[]){1}, NULL, 1, two));
  EXPECT(GET(subtract, changed, x), 1, 0, -1, 0, 0, 0);
  EXPECT(GET(scatter, FLOATS(1, 1), INTEGERS(1, 1), FLOATS(2, 3), 0, RADDLE_SCATTER_ADD), 1, 6);
  EXPECT(GET(masked_fill, x, GET(causal_mask, 2, 3, NULL), two), 2, 2, 3, 2, 2, 2);
  EXPECT(GET(sum, x, NULL, 0, 0), 21);
  EXPECT(GET(var, x, LIST(1), 1, 0), 1, 1);
  EXPECT(GET(cumulative_sum, x, 1), 1, 3, 6, 4, 9, 15);
  EXPECT(GET(argsort, FLOATS(2, 9, 4), 0, 1), 1, 2, 0);
  raddle_tensor** places = slot();
  OK(raddle_top_k(FLOATS(2, 9, 4), 1, 0, 0, slot(), places));
  EXPECT(*places, 0);
  EXPECT(GET(view_as_real, GET(fft_rfft, FLOATS(1, 2, 3), -1, 0, RADDLE_FFT_BACKWARD)), 6, 0, -1.5,
         sqrt(0.75));
  EXPECT(GET(abs, GET(audio_stft, FLOATS(1, 1, 1, 1), 4, 4, NULL)), 4, 4, 0, 0, 0, 0);

  OK(raddle_random_seed(1));
  const raddle_tensor* first = GET(random_uniform, LIST(3), RADDLE_FLOAT32, NULL);
  OK(raddle_random_seed(1));
  EXPECT(GET(equal, first, GET(random_uniform, LIST(3), RADDLE_FLOAT32, NULL)), 1, 1, 1);
  EXPECT(GET(equal, first, GET(random_uniform, LIST(3), RADDLE_FLOAT32, NULL)), 0, 0, 0);
}

static void test_networks(void) {
  const raddle_tensor* a = SHAPED(FLOATS(1, 2, 3, 4), 2, 2);
  raddle_network* network = NULL;
  raddle_einsum_plan* plan = NULL;
  double flops = 0;
  int64_t peak_bytes = 0;
  int64_t slices = 0;
  int64_t path[4] = {0};
  EXPECT(GET(matmul, a, a), 7, 10, 15, 22);
  EXPECT(GET(einsum, "ij,ji", TENSORS(a, a), 2), 29);
  OK(raddle_network_from_labels((int64_t[]){0, 1, 1, 2, 2, 3}, LIST(2, 2, 2), LIST(3, 0), &network));
  OK(raddle_network_set_path(network, (int64_t[]){1, 2, 0, 1}, 2));
  OK(raddle_einsum_plan_create(network, (int64_t[]){2, 2, 2, 2, 2, 2}, LIST(2, 2, 2), RADDLE_FLOAT32, NULL,
                               &plan));
  raddle_network_free(network);
  OK(raddle_einsum_plan_cost(plan, &flops, &peak_bytes, &slices));
  OK(raddle_einsum_plan_path(plan, path, 2));
  CHECK(flops == 32 && peak_bytes == 32 && slices == 1 && path[0] == 1 && path[1] == 2);
  EXPECT(GET(einsum_plan_run, plan, TENSORS(a, a, a), 3, RADDLE_PLUS_TIMES, (double[]){2, 0},
             (double[]){-1, 0}, a),
         73, 160, 105, 232);
  EXPECT(GET(einsum_plan_run, plan, TENSORS(a, a, a), 3, RADDLE_MIN_PLUS, NULL, NULL, NULL), 3, 5, 4, 6);
  raddle_einsum_plan_free(plan);

  raddle_tensor** values = slot();
  raddle_tensor** discarded = slot();
  EXPECT(GET(linalg_det, a), -2);
  EXPECT(GET(linalg_solve, a, FLOATS(5, 11)), 1, 2);
  OK(raddle_linalg_truncated_svd(SHAPED(FLOATS(0, 3, 4, 0), 2, 2), 1, -1, slot(), values, slot(), discarded));
  EXPECT(*values, 4);
  EXPECT(*discarded, 0.36);
}

static void test_layers(void) {
  const raddle_tensor* x = FLOATS(3, -4);
  const raddle_tensor* signal = SHAPED(FLOATS(1, 2, 3, 4), 1, 1, 4);
  const raddle_tensor* one = SHAPED(FLOATS(1), 1, 1, 1);
  raddle_tensor** first = slot();
  raddle_tensor** second = slot();
  raddle_tensor** last = slot();
  raddle_quantized* packed = NULL;
  EXPECT(GET(nn_relu, x), 3, 0);
  EXPECT(GET(nn_softmax, FLOATS(0, log(3)), 0), 0.25, 0.75);
  EXPECT(GET(nn_layer_norm, x, NULL, FLOATS(1, 1), 0), 2, 0);
  EXPECT(GET(nn_embedding, INTEGERS(1), SHAPED(signal, 2, 2)), 3, 4);
  EXPECT(GET(nn_rope, SHAPED(FLOATS(1, 0), 1, 2), NULL, 1, 10000, 0), cos(1), sin(1));
  const raddle_tensor* zeros = GET(full, LIST(1, 1, 2, 2), 0, 0, RADDLE_FLOAT32, NULL);
  EXPECT(GET(nn_attention, zeros, zeros, SHAPED(signal, 1, 1, 2, 2), NULL, 1, -1), 1, 2, 2, 3);
  EXPECT(GET(nn_conv, signal, SHAPED(x, 1, 1, 2), NULL, 1, (int64_t[]){2}, NULL, NULL, 1), -5, -7);
  EXPECT(GET(nn_max_pool, signal, 1, (int64_t[]){2}, NULL, NULL), 2, 4);
  OK(raddle_nn_add_rms_norm(x, FLOATS(-1, 2), NULL, 0, first, slot()));
  EXPECT(*first, 1, -1);
  OK(raddle_moe_route(SHAPED(FLOATS(7), 1, 1), 1, 1, second, last));
  EXPECT(GET(moe_layer, SHAPED(FLOATS(2), 1, 1), *second, *last, one, one, one), 4 / (1 + exp(-2)));
  last = slot();
  OK(raddle_recurrent_linear_recurrence(FLOATS(2, 2, 2), FLOATS(1, 1, 1), 0, NULL, slot(), last));
  EXPECT(*last, 7);
  OK(raddle_quant_quantize(SHAPED(FLOATS(127, -3), 1, 2), "int8", -1, &packed));
  EXPECT(GET(quant_linear, x, packed, NULL), 393);
  raddle_quantized_free(packed);
}

void test_families(void) {
  test_arrays();
  test_networks();
  test_layers();
}
