#ifndef RADDLE_C_API_H
#define RADDLE_C_API_H

// Raddle for C99, and for any language that can call it. Link libraddle_c. See docs/c.md.
//
// An operation has the meaning of its C++ namesake. It returns a status, and writes new handles to its last
// parameters: the caller frees them, and after a failure they are NULL. No exception ever leaves a call. Any
// number of threads may read one handle. Sizes and strides count elements, and a flag is true unless it is 0.

#include <stdint.h>

#define RADDLE_C_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef struct raddle_tensor raddle_tensor;

// ---- Status and version

typedef int32_t raddle_status;
enum {
  RADDLE_OK = 0,
  RADDLE_ERROR_VALUE = 1,
  RADDLE_ERROR_TYPE = 2,
  RADDLE_ERROR_INDEX = 3,
  RADDLE_ERROR_MEMORY = 4,
  RADDLE_ERROR_FILE = 5,
  RADDLE_ERROR_DEVICE = 6,
  RADDLE_ERROR_LINALG = 7,
  RADDLE_ERROR_INTERNAL = 8
};
/// The message of this thread's last call that failed. It lasts until the next failure on this thread.
RADDLE_C_API const char* raddle_last_error(void);
/// Grows whenever functions are added. None ever changes or goes.
#define RADDLE_C_API_VERSION 1
RADDLE_C_API int32_t raddle_c_api_version(void);
/// For example "0.1.0".
RADDLE_C_API const char* raddle_version(void);

// ---- Devices and execution
// A device is a name such as "cpu" or "cuda:0". NULL is the default device. The names that come back last as
// long as the process.

RADDLE_C_API raddle_status raddle_device_count(int32_t* count);
RADDLE_C_API raddle_status raddle_device_name(int32_t index, const char** name);
RADDLE_C_API raddle_status raddle_default_device(const char** name);
RADDLE_C_API raddle_status raddle_set_default_device(const char* device);
/// 0 asks for all that the process may use.
RADDLE_C_API raddle_status raddle_set_threads(int32_t count);
RADDLE_C_API raddle_status raddle_set_autotune(int32_t enabled);
RADDLE_C_API raddle_status raddle_set_lapack_library(const char* path);
/// 0 lifts the limit.
RADDLE_C_API raddle_status raddle_set_memory_limit(const char* device, int64_t bytes);
/// Returns cached memory to the devices.
RADDLE_C_API raddle_status raddle_trim(void);
RADDLE_C_API raddle_status raddle_synchronize(void);
/// Submits the work that `x` waits for.
RADDLE_C_API raddle_status raddle_eval(const raddle_tensor* x);
typedef int32_t raddle_counter;
enum {
  RADDLE_KERNELS_LAUNCHED = 0,
  RADDLE_KERNELS_COMPILED = 1,
  RADDLE_TUNING_TRIALS = 2,
  RADDLE_BYTES_IN_USE = 3,
  RADDLE_BYTES_PEAK = 4,
  RADDLE_BYTES_CACHED = 5,
  RADDLE_BYTES_COPIED = 6
};
RADDLE_C_API raddle_status raddle_stat(raddle_counter counter, int64_t* value);

typedef struct raddle_stream raddle_stream;
RADDLE_C_API raddle_status raddle_stream_create(const char* device, raddle_stream** out);
/// Runs on the caller's own cudaStream_t or hipStream_t, which must outlive the stream and its tensors.
RADDLE_C_API raddle_status raddle_stream_adopt(const char* device, void* native_handle, raddle_stream** out);
RADDLE_C_API void raddle_stream_free(raddle_stream* stream);
/// Until `raddle_stream_pop`, this thread's operations on the stream's device go to the stream.
RADDLE_C_API raddle_status raddle_stream_push(const raddle_stream* stream);
RADDLE_C_API raddle_status raddle_stream_pop(void);
RADDLE_C_API raddle_status raddle_stream_synchronize(const raddle_stream* stream);

// ---- Shipping, insight and outside runtimes

RADDLE_C_API raddle_status raddle_load_bundle(const char* path);
RADDLE_C_API raddle_status raddle_save_bundle(const char* path);
RADDLE_C_API raddle_status raddle_set_tuning_budget(double seconds);
RADDLE_C_API raddle_status raddle_load_runtime(const char* path);
/// The text lasts until this thread's next call of this function.
RADDLE_C_API raddle_status raddle_explain(const raddle_tensor* x, const char** text);
/// `level` is 0 for debugging, 1 for information and 2 for a warning. NULL turns the log off.
RADDLE_C_API raddle_status raddle_set_log_callback(void (*callback)(void* context, int32_t level,
                                                                    const char* message),
                                                   void* context);

// ---- Vendors' libraries

RADDLE_C_API raddle_status raddle_load_cutensor(const char* path);
RADDLE_C_API raddle_status raddle_load_hiptensor(const char* path);
typedef int32_t raddle_backend_slot;
enum { RADDLE_BACKEND_CPU = 0, RADDLE_BACKEND_CUDA = 1, RADDLE_BACKEND_ROCM = 2 };
/// All three are NULL for an empty slot. They last until this thread's next call of this function.
RADDLE_C_API raddle_status raddle_backend(raddle_backend_slot slot, const char** name, const char** version,
                                          const char** path);

// ---- Tensors

typedef int32_t raddle_dtype;
enum {
  RADDLE_BOOL = 0,
  RADDLE_INT8 = 1,
  RADDLE_INT16 = 2,
  RADDLE_INT32 = 3,
  RADDLE_INT64 = 4,
  RADDLE_UINT8 = 5,
  RADDLE_UINT16 = 6,
  RADDLE_UINT32 = 7,
  RADDLE_UINT64 = 8,
  RADDLE_FLOAT16 = 9,
  RADDLE_BFLOAT16 = 10,
  RADDLE_FLOAT32 = 11,
  RADDLE_FLOAT64 = 12,
  RADDLE_FLOAT8_E4M3FN = 13,
  RADDLE_FLOAT8_E5M2 = 14,
  RADDLE_COMPLEX64 = 15,
  RADDLE_COMPLEX128 = 16
};
/// Its memory goes back at once, unless other tensors or queued work need it.
RADDLE_C_API void raddle_tensor_free(raddle_tensor* x);
/// Another handle to the same values.
RADDLE_C_API raddle_status raddle_tensor_share(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_tensor_dtype(const raddle_tensor* x, raddle_dtype* dtype);
RADDLE_C_API raddle_status raddle_tensor_device(const raddle_tensor* x, const char** device);
/// `shape` and `strides` may be NULL. The arrays last until the handle is freed or written to.
RADDLE_C_API raddle_status raddle_tensor_layout(const raddle_tensor* x, int32_t* ndim, const int64_t** shape,
                                                const int64_t** strides);
/// A snapshot of row-major memory.
RADDLE_C_API raddle_status raddle_from_host(const void* data, const int64_t* shape, int32_t ndim,
                                            raddle_dtype dtype, const char* device, raddle_tensor** out);
/// Waits for the values, and writes them in row-major order as `dtype`. `bytes` is the room that there is.
RADDLE_C_API raddle_status raddle_to_host(const raddle_tensor* x, raddle_dtype dtype, void* destination,
                                          int64_t bytes);
RADDLE_C_API raddle_status raddle_to_device(const raddle_tensor* x, const char* device, raddle_tensor** out);
enum { RADDLE_BORROW_CONSTANT = 1, RADDLE_BORROW_READ_ONLY = 2 };
typedef void (*raddle_release)(void* context);
/// A tensor over the caller's memory, with no copy. NULL strides are row-major. If it succeeds, `release`,
/// which may be NULL, is called once, from any thread, when Raddle has finished with the memory.
RADDLE_C_API raddle_status raddle_borrow(void* data, const int64_t* shape, const int64_t* strides,
                                         int32_t ndim, raddle_dtype dtype, const char* device, int32_t flags,
                                         raddle_release release, void* context, raddle_tensor** out);
/// Evaluates `x` and gives its first element, which lasts until the handle is freed or written to.
RADDLE_C_API raddle_status raddle_export_memory(const raddle_tensor* x, void** data, int32_t* is_read_only);
/// Computes `value` into the memory of a borrowed or exported tensor.
RADDLE_C_API raddle_status raddle_eval_into(const raddle_tensor* value, const raddle_tensor* destination);

struct DLManagedTensorVersioned;
/// Shares the memory. On a GPU the values are ready in the order of the current stream. The caller calls the
/// deleter.
RADDLE_C_API raddle_status raddle_to_dlpack(const raddle_tensor* x, struct DLManagedTensorVersioned** out);
/// If it succeeds, Raddle calls the deleter, from any thread.
RADDLE_C_API raddle_status raddle_from_dlpack(struct DLManagedTensorVersioned* source, int32_t is_constant,
                                              raddle_tensor** out);

// ---- Files

typedef struct raddle_file raddle_file;
/// Opens safetensors or GGUF.
RADDLE_C_API raddle_status raddle_file_open(const char* path, const char* device, raddle_file** out);
RADDLE_C_API void raddle_file_free(raddle_file* file);
RADDLE_C_API raddle_status raddle_file_count(const raddle_file* file, int64_t* count);
/// The name lasts as long as the file.
RADDLE_C_API raddle_status raddle_file_entry(const raddle_file* file, int64_t index, const char** name,
                                             int32_t* is_quantized);
RADDLE_C_API raddle_status raddle_file_tensor(const raddle_file* file, int64_t index, raddle_tensor** out);
typedef struct raddle_quantized raddle_quantized;
RADDLE_C_API raddle_status raddle_file_quantized(const raddle_file* file, int64_t index,
                                                 raddle_quantized** out);

// ---- Creation

/// With no axes, this is how a number becomes an operand. It fuses, and takes no memory.
RADDLE_C_API raddle_status raddle_full(const int64_t* shape, int32_t ndim, double real, double imag,
                                       raddle_dtype dtype, const char* device, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_full_integer(const int64_t* shape, int32_t ndim, int64_t value,
                                               raddle_dtype dtype, const char* device, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_arange(int64_t start, int64_t stop, int64_t step, raddle_dtype dtype,
                                         const char* device, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_linspace(double start, double stop, int64_t count, raddle_dtype dtype,
                                           const char* device, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_eye(int64_t rows, int64_t columns, int64_t k, raddle_dtype dtype,
                                      const char* device, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_tril(const raddle_tensor* x, int64_t k, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_triu(const raddle_tensor* x, int64_t k, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_random_seed(uint64_t seed);
RADDLE_C_API raddle_status raddle_random_uniform(const int64_t* shape, int32_t ndim, raddle_dtype dtype,
                                                 const char* device, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_random_normal(const int64_t* shape, int32_t ndim, raddle_dtype dtype,
                                                const char* device, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_random_randint(int64_t low, int64_t high, const int64_t* shape,
                                                 int32_t ndim, raddle_dtype dtype, const char* device,
                                                 raddle_tensor** out);
RADDLE_C_API raddle_status raddle_random_categorical(const raddle_tensor* logits, int32_t axis,
                                                     raddle_tensor** out);

// ---- Elementwise operations, casts and complex numbers

RADDLE_C_API raddle_status raddle_astype(const raddle_tensor* x, raddle_dtype dtype, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_bitcast(const raddle_tensor* x, raddle_dtype dtype, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_negative(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_abs(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_sign(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_square(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_floor(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_ceil(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_trunc(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_round(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_reciprocal(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_sqrt(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_rsqrt(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_exp(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_exp2(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_expm1(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_log(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_log1p(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_log2(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_log10(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_sin(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_cos(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_tan(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_asin(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_acos(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_atan(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_sinh(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_cosh(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_tanh(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_asinh(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_acosh(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_atanh(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_erf(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_erfc(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_isnan(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_isinf(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_isfinite(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_signbit(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_logical_not(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_bitwise_invert(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_real(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_imag(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_conj(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_angle(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_view_as_real(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_view_as_complex(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_add(const raddle_tensor* a, const raddle_tensor* b, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_subtract(const raddle_tensor* a, const raddle_tensor* b,
                                           raddle_tensor** out);
RADDLE_C_API raddle_status raddle_multiply(const raddle_tensor* a, const raddle_tensor* b,
                                           raddle_tensor** out);
RADDLE_C_API raddle_status raddle_divide(const raddle_tensor* a, const raddle_tensor* b, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_floor_divide(const raddle_tensor* a, const raddle_tensor* b,
                                               raddle_tensor** out);
RADDLE_C_API raddle_status raddle_remainder(const raddle_tensor* a, const raddle_tensor* b,
                                            raddle_tensor** out);
RADDLE_C_API raddle_status raddle_pow(const raddle_tensor* a, const raddle_tensor* b, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_maximum(const raddle_tensor* a, const raddle_tensor* b,
                                          raddle_tensor** out);
RADDLE_C_API raddle_status raddle_minimum(const raddle_tensor* a, const raddle_tensor* b,
                                          raddle_tensor** out);
RADDLE_C_API raddle_status raddle_atan2(const raddle_tensor* a, const raddle_tensor* b, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_hypot(const raddle_tensor* a, const raddle_tensor* b, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_logaddexp(const raddle_tensor* a, const raddle_tensor* b,
                                            raddle_tensor** out);
RADDLE_C_API raddle_status raddle_copysign(const raddle_tensor* a, const raddle_tensor* b,
                                           raddle_tensor** out);
RADDLE_C_API raddle_status raddle_equal(const raddle_tensor* a, const raddle_tensor* b, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_not_equal(const raddle_tensor* a, const raddle_tensor* b,
                                            raddle_tensor** out);
RADDLE_C_API raddle_status raddle_less(const raddle_tensor* a, const raddle_tensor* b, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_less_equal(const raddle_tensor* a, const raddle_tensor* b,
                                             raddle_tensor** out);
RADDLE_C_API raddle_status raddle_greater(const raddle_tensor* a, const raddle_tensor* b,
                                          raddle_tensor** out);
RADDLE_C_API raddle_status raddle_greater_equal(const raddle_tensor* a, const raddle_tensor* b,
                                                raddle_tensor** out);
RADDLE_C_API raddle_status raddle_logical_and(const raddle_tensor* a, const raddle_tensor* b,
                                              raddle_tensor** out);
RADDLE_C_API raddle_status raddle_logical_or(const raddle_tensor* a, const raddle_tensor* b,
                                             raddle_tensor** out);
RADDLE_C_API raddle_status raddle_logical_xor(const raddle_tensor* a, const raddle_tensor* b,
                                              raddle_tensor** out);
RADDLE_C_API raddle_status raddle_bitwise_and(const raddle_tensor* a, const raddle_tensor* b,
                                              raddle_tensor** out);
RADDLE_C_API raddle_status raddle_bitwise_or(const raddle_tensor* a, const raddle_tensor* b,
                                             raddle_tensor** out);
RADDLE_C_API raddle_status raddle_bitwise_xor(const raddle_tensor* a, const raddle_tensor* b,
                                              raddle_tensor** out);
RADDLE_C_API raddle_status raddle_bitwise_left_shift(const raddle_tensor* a, const raddle_tensor* b,
                                                     raddle_tensor** out);
RADDLE_C_API raddle_status raddle_bitwise_right_shift(const raddle_tensor* a, const raddle_tensor* b,
                                                      raddle_tensor** out);
RADDLE_C_API raddle_status raddle_make_complex(const raddle_tensor* a, const raddle_tensor* b,
                                               raddle_tensor** out);
RADDLE_C_API raddle_status raddle_polar(const raddle_tensor* a, const raddle_tensor* b, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_fma(const raddle_tensor* a, const raddle_tensor* b, const raddle_tensor* c,
                                      raddle_tensor** out);
RADDLE_C_API raddle_status raddle_where(const raddle_tensor* condition, const raddle_tensor* a,
                                        const raddle_tensor* b, raddle_tensor** out);

// ---- Shapes and indexing

RADDLE_C_API raddle_status raddle_contiguous(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_copy(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_matrix_transpose(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_reshape(const raddle_tensor* x, const int64_t* shape, int32_t count,
                                          raddle_tensor** out);
RADDLE_C_API raddle_status raddle_broadcast_to(const raddle_tensor* x, const int64_t* shape, int32_t count,
                                               raddle_tensor** out);
RADDLE_C_API raddle_status raddle_permute_dims(const raddle_tensor* x, const int64_t* axes, int32_t count,
                                               raddle_tensor** out);
RADDLE_C_API raddle_status raddle_tile(const raddle_tensor* x, const int64_t* repetitions, int32_t count,
                                       raddle_tensor** out);
RADDLE_C_API raddle_status raddle_flip(const raddle_tensor* x, const int64_t* axes, int32_t count,
                                       raddle_tensor** out);
RADDLE_C_API raddle_status raddle_roll(const raddle_tensor* x, int64_t shift, int32_t axis,
                                       raddle_tensor** out);
RADDLE_C_API raddle_status raddle_diagonal(const raddle_tensor* x, int64_t offset, int32_t axis1,
                                           int32_t axis2, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_concat(const raddle_tensor* const* tensors, int64_t count, int32_t axis,
                                         raddle_tensor** out);
RADDLE_C_API raddle_status raddle_stack(const raddle_tensor* const* tensors, int64_t count, int32_t axis,
                                        raddle_tensor** out);
typedef int32_t raddle_pad_mode;
enum { RADDLE_PAD_CONSTANT = 0, RADDLE_PAD_REFLECT = 1, RADDLE_PAD_EDGE = 2, RADDLE_PAD_CIRCULAR = 3 };
/// `widths` are before and after the last axis, then the one before it, and so on.
RADDLE_C_API raddle_status raddle_nn_pad(const raddle_tensor* x, const int64_t* widths, int32_t count,
                                         raddle_pad_mode mode, double value, raddle_tensor** out);
/// Python's `start:stop:step` on the first `count` axes. INT64_MAX and INT64_MIN reach the ends, and NULL
/// steps are 1.
RADDLE_C_API raddle_status raddle_slice(const raddle_tensor* x, const int64_t* starts, const int64_t* stops,
                                        const int64_t* steps, int32_t count, raddle_tensor** out);
/// Changes this handle, and no other.
RADDLE_C_API raddle_status raddle_write_slice(raddle_tensor* x, const int64_t* starts, const int64_t* stops,
                                              const int64_t* steps, int32_t count,
                                              const raddle_tensor* value);
RADDLE_C_API raddle_status raddle_take(const raddle_tensor* x, const raddle_tensor* indices, int32_t axis,
                                       raddle_tensor** out);
RADDLE_C_API raddle_status raddle_take_along_axis(const raddle_tensor* x, const raddle_tensor* indices,
                                                  int32_t axis, raddle_tensor** out);
typedef int32_t raddle_scatter_reduce;
enum { RADDLE_SCATTER_REPLACE = 0, RADDLE_SCATTER_ADD = 1, RADDLE_SCATTER_MAX = 2, RADDLE_SCATTER_MIN = 3 };
RADDLE_C_API raddle_status raddle_scatter(const raddle_tensor* x, const raddle_tensor* indices,
                                          const raddle_tensor* values, int32_t axis,
                                          raddle_scatter_reduce reduce, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_index_copy(const raddle_tensor* x, const raddle_tensor* indices,
                                             const raddle_tensor* values, int32_t axis,
                                             raddle_scatter_reduce reduce, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_gather_nd(const raddle_tensor* a, const raddle_tensor* b,
                                            raddle_tensor** out);
RADDLE_C_API raddle_status raddle_masked_select(const raddle_tensor* a, const raddle_tensor* b,
                                                raddle_tensor** out);
RADDLE_C_API raddle_status raddle_unique_values(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_masked_fill(const raddle_tensor* x, const raddle_tensor* mask,
                                              const raddle_tensor* value, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_causal_mask(int64_t queries, int64_t keys, const char* device,
                                              raddle_tensor** out);
RADDLE_C_API raddle_status raddle_length_mask(const raddle_tensor* lengths, int64_t max_length,
                                              raddle_tensor** out);

// ---- Reductions, scans and sorts
// NULL axes are all of them.

RADDLE_C_API raddle_status raddle_sum(const raddle_tensor* x, const int64_t* axes, int32_t count,
                                      int32_t keepdims, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_prod(const raddle_tensor* x, const int64_t* axes, int32_t count,
                                       int32_t keepdims, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_mean(const raddle_tensor* x, const int64_t* axes, int32_t count,
                                       int32_t keepdims, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_max(const raddle_tensor* x, const int64_t* axes, int32_t count,
                                      int32_t keepdims, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_min(const raddle_tensor* x, const int64_t* axes, int32_t count,
                                      int32_t keepdims, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_any(const raddle_tensor* x, const int64_t* axes, int32_t count,
                                      int32_t keepdims, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_all(const raddle_tensor* x, const int64_t* axes, int32_t count,
                                      int32_t keepdims, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_count_nonzero(const raddle_tensor* x, const int64_t* axes, int32_t count,
                                                int32_t keepdims, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_var(const raddle_tensor* x, const int64_t* axes, int32_t count,
                                      double correction, int32_t keepdims, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_argmax(const raddle_tensor* x, int32_t axis, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_argmin(const raddle_tensor* x, int32_t axis, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_cumulative_sum(const raddle_tensor* x, int32_t axis, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_cumulative_prod(const raddle_tensor* x, int32_t axis, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_cumulative_max(const raddle_tensor* x, int32_t axis, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_cumulative_min(const raddle_tensor* x, int32_t axis, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_sort(const raddle_tensor* x, int32_t axis, int32_t descending,
                                       raddle_tensor** out);
RADDLE_C_API raddle_status raddle_argsort(const raddle_tensor* x, int32_t axis, int32_t descending,
                                          raddle_tensor** out);
RADDLE_C_API raddle_status raddle_top_k(const raddle_tensor* x, int64_t k, int32_t axis, int32_t largest,
                                        raddle_tensor** values, raddle_tensor** indices);
RADDLE_C_API raddle_status raddle_searchsorted(const raddle_tensor* sorted, const raddle_tensor* values,
                                               int32_t right, raddle_tensor** out);

// ---- Fourier transforms and audio
// An `n` of -1 takes the input's length.

typedef int32_t raddle_fft_norm;
enum { RADDLE_FFT_BACKWARD = 0, RADDLE_FFT_ORTHO = 1, RADDLE_FFT_FORWARD = 2 };
RADDLE_C_API raddle_status raddle_fft_fft(const raddle_tensor* x, int64_t n, int32_t axis,
                                          raddle_fft_norm norm, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_fft_ifft(const raddle_tensor* x, int64_t n, int32_t axis,
                                           raddle_fft_norm norm, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_fft_rfft(const raddle_tensor* x, int64_t n, int32_t axis,
                                           raddle_fft_norm norm, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_fft_irfft(const raddle_tensor* x, int64_t n, int32_t axis,
                                            raddle_fft_norm norm, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_fft_fftn(const raddle_tensor* x, const int64_t* axes, int32_t count,
                                           raddle_fft_norm norm, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_fft_ifftn(const raddle_tensor* x, const int64_t* axes, int32_t count,
                                            raddle_fft_norm norm, raddle_tensor** out);
/// Mono samples at `rate`.
RADDLE_C_API raddle_status raddle_audio_load(const char* path, int64_t rate, const char* device,
                                             raddle_tensor** out);
/// `window` may be NULL.
RADDLE_C_API raddle_status raddle_audio_stft(const raddle_tensor* x, int64_t n_fft, int64_t hop_length,
                                             const raddle_tensor* window, raddle_tensor** out);
/// Whisper's features.
RADDLE_C_API raddle_status raddle_audio_log_mel(const raddle_tensor* x, int64_t n_mels, raddle_tensor** out);

// ---- Products and tensor networks

RADDLE_C_API raddle_status raddle_matmul(const raddle_tensor* a, const raddle_tensor* b, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_vecdot(const raddle_tensor* a, const raddle_tensor* b, int32_t axis,
                                         raddle_tensor** out);
RADDLE_C_API raddle_status raddle_tensordot(const raddle_tensor* a, const raddle_tensor* b,
                                            const int64_t* a_axes, const int64_t* b_axes, int32_t count,
                                            raddle_tensor** out);
RADDLE_C_API raddle_status raddle_ragged_matmul(const raddle_tensor* a, const raddle_tensor* b,
                                                const raddle_tensor* group_sizes, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_einsum(const char* equation, const raddle_tensor* const* operands,
                                         int64_t count, raddle_tensor** out);

/// The subscripts and the options that a plan is made from.
typedef struct raddle_network raddle_network;
typedef struct raddle_einsum_plan raddle_einsum_plan;
RADDLE_C_API raddle_status raddle_network_from_equation(const char* equation, raddle_network** out);
/// `labels` has those of each operand in turn, and `ranks` how many that is. A negative `output_rank` keeps
/// the labels that appear once.
RADDLE_C_API raddle_status raddle_network_from_labels(const int64_t* labels, const int64_t* ranks,
                                                      int64_t count, const int64_t* output,
                                                      int32_t output_rank, raddle_network** out);
RADDLE_C_API void raddle_network_free(raddle_network* network);
/// Two positions for each step, as opt_einsum counts them.
RADDLE_C_API raddle_status raddle_network_set_path(raddle_network* network, const int64_t* positions,
                                                   int64_t steps);
RADDLE_C_API raddle_status raddle_network_set_memory_limit(raddle_network* network, int64_t bytes);
typedef int32_t raddle_einsum_goal;
enum { RADDLE_MINIMIZE_FLOPS = 0, RADDLE_MINIMIZE_TIME = 1 };
RADDLE_C_API raddle_status raddle_network_set_search(raddle_network* network, raddle_einsum_goal goal,
                                                     double effort);
/// `sizes` has the shape of each operand in turn.
RADDLE_C_API raddle_status raddle_einsum_plan_create(const raddle_network* network, const int64_t* sizes,
                                                     const int64_t* ranks, int64_t count, raddle_dtype dtype,
                                                     const char* device, raddle_einsum_plan** out);
RADDLE_C_API void raddle_einsum_plan_free(raddle_einsum_plan* plan);
RADDLE_C_API raddle_status raddle_einsum_plan_cost(const raddle_einsum_plan* plan, double* flops,
                                                   int64_t* peak_bytes, int64_t* slices);
/// Writes two positions for each step. There is one step less than there are operands.
RADDLE_C_API raddle_status raddle_einsum_plan_path(const raddle_einsum_plan* plan, int64_t* positions,
                                                   int64_t steps);
typedef int32_t raddle_semiring;
enum { RADDLE_PLUS_TIMES = 0, RADDLE_MAX_PLUS = 1, RADDLE_MIN_PLUS = 2, RADDLE_MAX_TIMES = 3 };
/// `alpha * contraction + beta * addend`. Each factor is a real and an imaginary part. All three may be NULL.
RADDLE_C_API raddle_status raddle_einsum_plan_run(const raddle_einsum_plan* plan,
                                                  const raddle_tensor* const* operands, int64_t count,
                                                  raddle_semiring semiring, const double* alpha,
                                                  const double* beta, const raddle_tensor* addend,
                                                  raddle_tensor** out);

// ---- Linear algebra

RADDLE_C_API raddle_status raddle_linalg_inv(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_linalg_det(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_linalg_eigvalsh(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_linalg_svdvals(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_linalg_trace(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_linalg_solve(const raddle_tensor* a, const raddle_tensor* b,
                                               raddle_tensor** out);
RADDLE_C_API raddle_status raddle_linalg_outer(const raddle_tensor* a, const raddle_tensor* b,
                                               raddle_tensor** out);
RADDLE_C_API raddle_status raddle_linalg_cross(const raddle_tensor* a, const raddle_tensor* b,
                                               raddle_tensor** out);
RADDLE_C_API raddle_status raddle_linalg_cholesky(const raddle_tensor* x, int32_t upper, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_linalg_qr(const raddle_tensor* x, int32_t complete, raddle_tensor** q,
                                            raddle_tensor** r);
RADDLE_C_API raddle_status raddle_linalg_lu(const raddle_tensor* x, raddle_tensor** p, raddle_tensor** l,
                                            raddle_tensor** u);
RADDLE_C_API raddle_status raddle_linalg_eigh(const raddle_tensor* x, raddle_tensor** values,
                                              raddle_tensor** vectors);
RADDLE_C_API raddle_status raddle_linalg_svd(const raddle_tensor* x, int32_t full_matrices, raddle_tensor** u,
                                             raddle_tensor** s, raddle_tensor** vh);
/// A negative `max_rank` or `cutoff` sets no bound.
RADDLE_C_API raddle_status raddle_linalg_truncated_svd(const raddle_tensor* x, int64_t max_rank,
                                                       double cutoff, raddle_tensor** u, raddle_tensor** s,
                                                       raddle_tensor** vh, raddle_tensor** discarded);
RADDLE_C_API raddle_status raddle_linalg_slogdet(const raddle_tensor* x, raddle_tensor** sign,
                                                 raddle_tensor** logabsdet);
/// A negative `rtol` takes the default.
RADDLE_C_API raddle_status raddle_linalg_pinv(const raddle_tensor* x, double rtol, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_linalg_matrix_rank(const raddle_tensor* x, double rtol,
                                                     raddle_tensor** out);
RADDLE_C_API raddle_status raddle_linalg_matrix_power(const raddle_tensor* x, int64_t n, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_linalg_vector_norm(const raddle_tensor* x, const int64_t* axes,
                                                     int32_t count, double ord, int32_t keepdims,
                                                     raddle_tensor** out);

// ---- Layers
// A norm's weight, a bias, a mask, positions and a first state may be NULL.

RADDLE_C_API raddle_status raddle_nn_relu(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_nn_sigmoid(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_nn_silu(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_nn_mish(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_nn_selu(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_nn_softplus(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_nn_hardswish(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_nn_gelu(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_nn_gelu_tanh(const raddle_tensor* x, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_nn_leaky_relu(const raddle_tensor* x, double negative_slope,
                                                raddle_tensor** out);
RADDLE_C_API raddle_status raddle_nn_swiglu(const raddle_tensor* a, const raddle_tensor* b,
                                            raddle_tensor** out);
RADDLE_C_API raddle_status raddle_nn_embedding(const raddle_tensor* a, const raddle_tensor* b,
                                               raddle_tensor** out);
RADDLE_C_API raddle_status raddle_nn_softmax(const raddle_tensor* x, int32_t axis, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_nn_log_softmax(const raddle_tensor* x, int32_t axis, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_nn_logsumexp(const raddle_tensor* x, const int64_t* axes, int32_t count,
                                               int32_t keepdims, raddle_tensor** out);
/// The mean of the samples' losses.
RADDLE_C_API raddle_status raddle_nn_cross_entropy(const raddle_tensor* logits, const raddle_tensor* target,
                                                   raddle_tensor** out);
RADDLE_C_API raddle_status raddle_nn_linear(const raddle_tensor* x, const raddle_tensor* weight,
                                            const raddle_tensor* bias, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_nn_layer_norm(const raddle_tensor* x, const raddle_tensor* weight,
                                                const raddle_tensor* bias, double eps, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_nn_rms_norm(const raddle_tensor* x, const raddle_tensor* weight, double eps,
                                              raddle_tensor** out);
RADDLE_C_API raddle_status raddle_nn_group_norm(const raddle_tensor* x, int64_t groups,
                                                const raddle_tensor* weight, const raddle_tensor* bias,
                                                double eps, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_nn_batch_norm(const raddle_tensor* x, const raddle_tensor* mean,
                                                const raddle_tensor* variance, const raddle_tensor* weight,
                                                const raddle_tensor* bias, double eps, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_nn_add_rms_norm(const raddle_tensor* x, const raddle_tensor* residual,
                                                  const raddle_tensor* weight, double eps,
                                                  raddle_tensor** normalized, raddle_tensor** sum);
RADDLE_C_API raddle_status raddle_nn_rope(const raddle_tensor* x, const raddle_tensor* positions,
                                          int64_t offset, double base, int32_t interleaved,
                                          raddle_tensor** out);
/// A negative `scale` is `1 / sqrt(size)`.
RADDLE_C_API raddle_status raddle_nn_attention(const raddle_tensor* q, const raddle_tensor* k,
                                               const raddle_tensor* v, const raddle_tensor* mask,
                                               int32_t causal, double scale, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_nn_paged_attention(const raddle_tensor* q, const raddle_tensor* key_pages,
                                                     const raddle_tensor* value_pages,
                                                     const raddle_tensor* page_table,
                                                     const raddle_tensor* key_lengths, int32_t causal,
                                                     double scale, raddle_tensor** out);
/// Over 1 to 3 spatial `axes`. Each list has a number for each, or is NULL for the default.
RADDLE_C_API raddle_status raddle_nn_conv(const raddle_tensor* x, const raddle_tensor* weight,
                                          const raddle_tensor* bias, int32_t axes, const int64_t* stride,
                                          const int64_t* padding, const int64_t* dilation, int64_t groups,
                                          raddle_tensor** out);
RADDLE_C_API raddle_status raddle_nn_conv_transpose(const raddle_tensor* x, const raddle_tensor* weight,
                                                    const raddle_tensor* bias, int32_t axes,
                                                    const int64_t* stride, const int64_t* padding,
                                                    const int64_t* output_padding, const int64_t* dilation,
                                                    int64_t groups, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_nn_max_pool(const raddle_tensor* x, int32_t axes,
                                              const int64_t* kernel_size, const int64_t* stride,
                                              const int64_t* padding, raddle_tensor** out);
RADDLE_C_API raddle_status raddle_nn_avg_pool(const raddle_tensor* x, int32_t axes,
                                              const int64_t* kernel_size, const int64_t* stride,
                                              const int64_t* padding, raddle_tensor** out);
typedef int32_t raddle_interpolation;
enum { RADDLE_NEAREST = 0, RADDLE_NEAREST_EXACT = 1, RADDLE_LINEAR = 2, RADDLE_CUBIC = 3, RADDLE_AREA = 4 };
RADDLE_C_API raddle_status raddle_nn_interpolate(const raddle_tensor* x, const int64_t* size, int32_t axes,
                                                 raddle_interpolation mode, int32_t align_corners,
                                                 raddle_tensor** out);
RADDLE_C_API raddle_status raddle_moe_route(const raddle_tensor* logits, int64_t k, int32_t normalize,
                                            raddle_tensor** weights, raddle_tensor** experts);
RADDLE_C_API raddle_status raddle_moe_layer(const raddle_tensor* x, const raddle_tensor* weights,
                                            const raddle_tensor* experts, const raddle_tensor* gate,
                                            const raddle_tensor* up, const raddle_tensor* down,
                                            raddle_tensor** out);
RADDLE_C_API raddle_status raddle_recurrent_linear_recurrence(const raddle_tensor* a, const raddle_tensor* b,
                                                              int32_t axis,
                                                              const raddle_tensor* initial_state,
                                                              raddle_tensor** output, raddle_tensor** state);
RADDLE_C_API raddle_status raddle_recurrent_selective_scan(const raddle_tensor* x, const raddle_tensor* delta,
                                                           const raddle_tensor* a, const raddle_tensor* b,
                                                           const raddle_tensor* c,
                                                           const raddle_tensor* initial_state,
                                                           raddle_tensor** output, raddle_tensor** state);
RADDLE_C_API raddle_status raddle_recurrent_gated_delta_rule(const raddle_tensor* q, const raddle_tensor* k,
                                                             const raddle_tensor* v, const raddle_tensor* g,
                                                             const raddle_tensor* beta,
                                                             const raddle_tensor* initial_state,
                                                             raddle_tensor** output, raddle_tensor** state);
/// `format` is a name such as "int4". A negative `group_size` gives each row one scale.
RADDLE_C_API raddle_status raddle_quant_quantize(const raddle_tensor* x, const char* format,
                                                 int64_t group_size, raddle_quantized** out);
RADDLE_C_API void raddle_quantized_free(raddle_quantized* q);
RADDLE_C_API raddle_status raddle_quant_dequantize(const raddle_quantized* q, raddle_dtype dtype,
                                                   raddle_tensor** out);
RADDLE_C_API raddle_status raddle_quant_linear(const raddle_tensor* x, const raddle_quantized* weight,
                                               const raddle_tensor* bias, raddle_tensor** out);

#ifdef __cplusplus
}
#endif

#endif
