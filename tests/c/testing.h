#ifndef TESTING_H
#define TESTING_H

#include <raddle/c_api.h>
#include <stddef.h>

#define COUNT(...) ((int)(sizeof((double[]){__VA_ARGS__}) / sizeof(double)))
/// The two arguments that a list of integers takes.
#define LIST(...) (int64_t[]){__VA_ARGS__}, COUNT(__VA_ARGS__)

#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)
#define OK(call) CHECK((call) == RADDLE_OK)
#define FAILS(call, status, words) CHECK(has_failed(call, status, words))

/// The result of an operation, which `free_results` frees.
#define GET(operation, ...) kept(raddle_##operation(__VA_ARGS__, &latest), #operation, __FILE__, __LINE__)
#define VECTOR(dtype, ...) \
  GET(astype, GET(from_host, (double[]){__VA_ARGS__}, LIST(COUNT(__VA_ARGS__)), RADDLE_FLOAT64, NULL), dtype)
#define FLOATS(...) VECTOR(RADDLE_FLOAT32, __VA_ARGS__)
#define INTEGERS(...) VECTOR(RADDLE_INT32, __VA_ARGS__)
#define SHAPED(x, ...) GET(reshape, x, LIST(__VA_ARGS__))
#define EXPECT(x, ...) check(holds(x, (double[]){__VA_ARGS__}, COUNT(__VA_ARGS__)), #x, __FILE__, __LINE__)

extern raddle_tensor* latest;

void check(int condition, const char* text, const char* file, int line);
int has_failed(raddle_status status, raddle_status expected, const char* words);
raddle_tensor* kept(raddle_status status, const char* text, const char* file, int line);
/// A place for a result, which `free_results` frees.
raddle_tensor** slot(void);
void free_results(void);
int holds(const raddle_tensor* x, const double* values, int count);

void test_boundary(void);
void test_families(void);

#endif
