#pragma once

#include "kernels/linalg/typed_function.h"

// cuSOLVER's dense interface, and the parts of cuBLAS, which it loads, that go with it.

namespace raddle::kernels::cusolver {

using Status = int;
using Handle = void*;

inline constexpr int lower_triangle = 0;
inline constexpr int as_it_is = 0;
inline constexpr int as_adjoint = 2;

/// A function that takes a workspace, and the one that sizes it.
struct WithWorkspace {
  WithWorkspace(const runtime::SharedLibrary& library, std::string_view real_name,
                std::string_view complex_name = {})
      : size(library, "cusolverDn{}{}_bufferSize", "SDCZ", real_name, complex_name),
        run(library, "cusolverDn{}{}", "SDCZ", real_name, complex_name) {}

  TypedFunction<Status> size;
  TypedFunction<Status> run;
};

struct Api {
  explicit Api(const runtime::SharedLibrary& library)
      : getrf(library, "getrf"),
        potrf(library, "potrf"),
        geqrf(library, "geqrf"),
        orgqr(library, "orgqr", "ungqr"),
        syevd(library, "syevd", "heevd"),
        syevj_batched(library, "syevjBatched", "heevjBatched"),
        gesvd(library, "gesvd"),
        gesvdj(library, "gesvdj"),
        gesvdj_batched(library, "gesvdjBatched"),
        getrs(library, "cusolverDn{}{}", "SDCZ", "getrs"),
        potrf_batched(library, "cusolverDn{}{}", "SDCZ", "potrfBatched"),
        getrf_batched(library, "cublas{}{}", "SDCZ", "getrfBatched"),
        getrs_batched(library, "cublas{}{}", "SDCZ", "getrsBatched"),
        geam(library, "cublas{}{}", "SDCZ", "geam") {
    library.bind(create, "cusolverDnCreate");
    library.bind(set_stream, "cusolverDnSetStream");
    library.bind(create_syevj_options, "cusolverDnCreateSyevjInfo");
    library.bind(create_gesvdj_options, "cusolverDnCreateGesvdjInfo");
    library.bind(create_blas, "cublasCreate_v2");
    library.bind(set_blas_stream, "cublasSetStream_v2");
  }

  WithWorkspace getrf;
  WithWorkspace potrf;
  WithWorkspace geqrf;
  WithWorkspace orgqr;
  WithWorkspace syevd;
  WithWorkspace syevj_batched;
  WithWorkspace gesvd;
  WithWorkspace gesvdj;
  WithWorkspace gesvdj_batched;
  TypedFunction<Status> getrs;
  TypedFunction<Status> potrf_batched;
  TypedFunction<Status> getrf_batched;
  TypedFunction<Status> getrs_batched;
  TypedFunction<Status> geam;
  Status (*create)(Handle*) = nullptr;
  Status (*set_stream)(Handle, void*) = nullptr;
  Status (*create_syevj_options)(Handle*) = nullptr;
  Status (*create_gesvdj_options)(Handle*) = nullptr;
  Status (*create_blas)(Handle*) = nullptr;
  Status (*set_blas_stream)(Handle, void*) = nullptr;
};

}  // namespace raddle::kernels::cusolver
