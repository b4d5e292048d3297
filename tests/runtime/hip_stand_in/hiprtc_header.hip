// What hand-written kernels use of the header that hiprtc includes by itself.

#define __global__
#define __device__
#define __shared__ static
#define __syncthreads() workgroup->barrier()
#define __float_as_uint(x) __builtin_bit_cast(unsigned, x)
#define __uint_as_float(x) __builtin_bit_cast(float, x)
#define atomicAdd(at, x) (*(at) += (x))

struct Place {
  unsigned x;
};
#define threadIdx (Place{workgroup->thread})
#define blockIdx (Place{workgroup->group})

static unsigned char rd_shared[1];
