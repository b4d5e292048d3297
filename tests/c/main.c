// The C interface from plain C99.

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "testing.h"

enum { most_results = 2000, most_values = 64 };

raddle_tensor* latest;
static raddle_tensor* results[most_results];
static int result_count;
static int checks;
static int failures;

void check(int condition, const char* text, const char* file, int line) {
  ++checks;
  if (condition) return;
  ++failures;
  fprintf(stderr, "%s:%d: %s\n  last error: %s\n", file, line, text, raddle_last_error());
}

int has_failed(raddle_status status, raddle_status expected, const char* words) {
  return status == expected && strstr(raddle_last_error(), words) != NULL;
}

raddle_tensor** slot(void) {
  if (result_count == most_results) abort();
  return &results[result_count++];
}

raddle_tensor* kept(raddle_status status, const char* text, const char* file, int line) {
  check(status == RADDLE_OK, text, file, line);
  return *slot() = latest;
}

void free_results(void) {
  while (result_count > 0) raddle_tensor_free(results[--result_count]);
}

int holds(const raddle_tensor* x, const double* values, int count) {
  double actual[most_values];
  for (int i = 0; i < most_values; ++i) actual[i] = NAN;
  if (raddle_to_host(x, RADDLE_FLOAT64, actual, count * (int64_t)sizeof(double)) != RADDLE_OK) return 0;
  for (int i = 0; i < count; ++i) {
    if (!(fabs(actual[i] - values[i]) <= 1e-4)) return 0;
  }
  return 1;
}

int main(void) {
  int64_t bytes = -1;
  OK(raddle_set_default_device("cpu"));
  test_boundary();
  free_results();
  OK(raddle_synchronize());
  OK(raddle_stat(RADDLE_BYTES_IN_USE, &bytes));
  CHECK(bytes == 0);
  test_families();
  free_results();
  printf("%d checks, %d failed\n", checks, failures);
  return failures > 0;
}
