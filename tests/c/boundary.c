// Handles, errors and shared memory.

#include <stdio.h>
#include <string.h>

#include "testing.h"

#ifdef DLPACK_HEADER
#include DLPACK_HEADER
#endif

static void count_call(void* calls) { ++*(int*)calls; }

static void test_runtime(void) {
  const char* name = NULL;
  const char* version = NULL;
  const char* path = NULL;
  int32_t count = 0;
  raddle_stream* stream = NULL;
  CHECK(raddle_c_api_version() == RADDLE_C_API_VERSION);
  OK(raddle_device_count(&count));
  OK(raddle_device_name(0, &name));
  CHECK(count >= 1 && strcmp(name, "cpu") == 0);
  OK(raddle_backend(RADDLE_BACKEND_CPU, &name, &version, &path));
  CHECK(strcmp(name, "raddle") == 0 && strcmp(version, raddle_version()) == 0);
  FAILS(raddle_load_cutensor("absent.so"), RADDLE_ERROR_FILE, "absent.so");
  OK(raddle_backend(RADDLE_BACKEND_CUDA, &name, &version, &path));
  CHECK(name == NULL && version == NULL && path == NULL);

  OK(raddle_stream_create(NULL, &stream));
  OK(raddle_stream_push(stream));
  const raddle_tensor* x = GET(negative, FLOATS(1, 2));
  OK(raddle_stream_pop());
  OK(raddle_stream_synchronize(stream));
  raddle_stream_free(stream);
  EXPECT(x, -1, -2);
  FAILS(raddle_stream_pop(), RADDLE_ERROR_VALUE, "pushed no stream");
}

static void count_messages(void* calls, int32_t level, const char* message) {
  if (level == 1 && strstr(message, "bundle: ") != NULL) ++*(int*)calls;
}

static void test_shipping(void) {
  const char* text = NULL;
  int messages = 0;
  const raddle_tensor* x = GET(negative, FLOATS(1, 2));
  OK(raddle_explain(x, &text));
  CHECK(strstr(text, "1. astype + negative") != NULL);
  EXPECT(x, -1, -2);
  OK(raddle_save_bundle("c_api_test.bundle"));
  OK(raddle_set_log_callback(count_messages, &messages));
  OK(raddle_load_bundle("c_api_test.bundle"));
  OK(raddle_set_log_callback(NULL, NULL));
  CHECK(messages > 0 && remove("c_api_test.bundle") == 0);
  FAILS(raddle_load_bundle("absent.bundle"), RADDLE_ERROR_FILE, "absent.bundle");
  FAILS(raddle_load_runtime("absent.so"), RADDLE_ERROR_FILE, "absent.so");
  FAILS(raddle_set_tuning_budget(-1), RADDLE_ERROR_VALUE, "seconds");
}

static void test_errors(void) {
  raddle_tensor* x = FLOATS(1, 2, 3);
  raddle_tensor* out = x;
  raddle_tensor* other = x;
  float values[2];
  FAILS(raddle_add(x, FLOATS(1, 2), &out), RADDLE_ERROR_VALUE, "raddle_add: add: ");
  CHECK(out == NULL);
  out = x;
  FAILS(raddle_linalg_qr(x, 0, &out, &other), RADDLE_ERROR_VALUE, "two axes");
  CHECK(out == NULL && other == NULL);
  FAILS(raddle_exp(NULL, &out), RADDLE_ERROR_VALUE, "NULL");
  FAILS(raddle_exp(x, NULL), RADDLE_ERROR_VALUE, "NULL");
  FAILS(raddle_reshape(x, NULL, 2, &out), RADDLE_ERROR_VALUE, "NULL");
  FAILS(raddle_from_host(NULL, LIST(2), RADDLE_FLOAT32, NULL, &out), RADDLE_ERROR_VALUE, "null");
  FAILS(raddle_concat(NULL, -1, 0, &out), RADDLE_ERROR_VALUE, "cannot be -1");
  FAILS(raddle_astype(x, 99, &out), RADDLE_ERROR_VALUE, "99 is not the number of a dtype");
  FAILS(raddle_bitwise_invert(x, &out), RADDLE_ERROR_TYPE, "float32");
  FAILS(raddle_argmax(x, 3, &out), RADDLE_ERROR_INDEX, "axis 3");
  FAILS(raddle_to_device(x, "cuda:99", &out), RADDLE_ERROR_DEVICE, "cuda");
  FAILS(raddle_full(LIST(1e15), 0, 0, RADDLE_FLOAT32, NULL, &out), RADDLE_ERROR_MEMORY, "largest buffer");
  FAILS(raddle_to_host(x, RADDLE_FLOAT32, values, sizeof values), RADDLE_ERROR_VALUE, "needs 12 bytes");
  // These show only when the result is read.
  FAILS(raddle_to_host(GET(take, x, INTEGERS(7), 0), RADDLE_FLOAT32, values, sizeof values),
        RADDLE_ERROR_INDEX, "take");
  FAILS(raddle_to_host(GET(linalg_inv, SHAPED(FLOATS(0), 1, 1)), RADDLE_FLOAT32, values, sizeof values),
        RADDLE_ERROR_LINALG, "singular");
  raddle_tensor_free(NULL);
  EXPECT(x, 1, 2, 3);
}

static void test_borrowing(void) {
  float columns[6] = {1, 2, 3, 4, 5, 6};
  int releases = 0;
  raddle_tensor* x = NULL;
  void* data = NULL;
  int32_t is_read_only = 1;
  int32_t ndim = 0;
  const int64_t* strides = NULL;
  FAILS(raddle_borrow(columns, (int64_t[]){-1}, NULL, 1, RADDLE_FLOAT32, "cpu", 0, count_call, &releases, &x),
        RADDLE_ERROR_VALUE, "borrow");
  OK(raddle_borrow(columns, (int64_t[]){2, 3}, LIST(1, 2), RADDLE_FLOAT32, "cpu", 0, count_call, &releases,
                   &x));
  EXPECT(x, 1, 3, 5, 2, 4, 6);
  OK(raddle_export_memory(x, &data, &is_read_only));
  OK(raddle_tensor_layout(x, &ndim, NULL, &strides));
  CHECK(data == columns && !is_read_only && ndim == 2 && strides[1] == 2);
  OK(raddle_eval_into(GET(square, x), x));
  CHECK(columns[5] == 36 && releases == 0);
  raddle_tensor_free(x);
  CHECK(releases == 1);
}

static void test_dlpack(void) {
  struct DLManagedTensorVersioned* managed = NULL;
  OK(raddle_to_dlpack(GET(matrix_transpose, SHAPED(FLOATS(1, 2, 3, 4, 5, 6), 2, 3)), &managed));
#ifdef DLPACK_HEADER
  const DLTensor* tensor = &managed->dl_tensor;
  CHECK(managed->version.major == 1 && managed->flags == 0 && tensor->device.device_type == kDLCPU);
  CHECK(tensor->dtype.code == kDLFloat && tensor->dtype.bits == 32 && tensor->dtype.lanes == 1);
  CHECK(tensor->ndim == 2 && tensor->shape[0] == 3 && tensor->strides[1] == 3 &&
        ((float*)tensor->data)[4] == 5);
  managed->version.major = 2;
  FAILS(raddle_from_dlpack(managed, 0, slot()), RADDLE_ERROR_VALUE, "reads version 1");
  managed->version.major = 1;
#endif
  EXPECT(GET(from_dlpack, managed, 0), 1, 4, 2, 5, 3, 6);
}

static void test_files(void) {
  const char header[] = "{\"w\":{\"dtype\":\"F32\",\"shape\":[2],\"data_offsets\":[0,8]}}";
  const uint64_t length = sizeof header - 1;
  const float values[2] = {1.5F, -2};
  raddle_file* file = NULL;
  raddle_quantized* packed = NULL;
  const char* name = NULL;
  int32_t is_quantized = 1;
  int64_t count = 0;
  FILE* stream = fopen("c_api_test.safetensors", "wb");
  CHECK(fwrite(&length, 8, 1, stream) + fwrite(header, length, 1, stream) + fwrite(values, 8, 1, stream) ==
        3);
  fclose(stream);
  OK(raddle_file_open("c_api_test.safetensors", NULL, &file));
  OK(raddle_file_count(file, &count));
  OK(raddle_file_entry(file, 0, &name, &is_quantized));
  CHECK(count == 1 && strcmp(name, "w") == 0 && !is_quantized);
  FAILS(raddle_file_quantized(file, 0, &packed), RADDLE_ERROR_TYPE, "w is not quantised");
  const raddle_tensor* w = GET(file_tensor, file, 0);
  raddle_file_free(file);
  EXPECT(w, 1.5, -2);
  remove("c_api_test.safetensors");
}

void test_boundary(void) {
  test_runtime();
  test_shipping();
  test_errors();
  test_borrowing();
  test_dlpack();
  test_files();
}
