// Warp shuffles, then shared memory, then the last block to finish adds up the rest.
#include <stdio.h>

__device__ unsigned finished = 0;

template <typename T> __device__ __forceinline__ T warp_sum(T value) {
#pragma unroll
  for (int by = warpSize / 2; by > 0; by >>= 1) value += __shfl_down_sync(0xffffffff, value, by);
  return value;
}

template <typename T> __global__ void sum(const T* __restrict__ x, volatile T* partial, long n) {
  extern __shared__ unsigned char memory[];
  T* warps = reinterpret_cast<T*>(memory);
  T own = 0;
  for (long i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) own += x[i];
  own = warp_sum(own);
  if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = own;
  __syncthreads();
  if (threadIdx.x >= 32) return;
  own = warp_sum(threadIdx.x < blockDim.x / 32 ? warps[threadIdx.x] : T(0));
  if (threadIdx.x) return;
  partial[blockIdx.x] = own;
  __threadfence();
  if (atomicInc(&finished, gridDim.x) != gridDim.x - 1) return;
  T total = 0;
  for (int block = 0; block < gridDim.x; block++) total += partial[block];
  partial[0] = total;
}

int main() {
  const long n = 100001;
  double *x, *partial;
  cudaMallocManaged(&x, n * sizeof(double));
  cudaMallocManaged(&partial, 16 * sizeof(double));
  for (long i = 0; i < n; i++) x[i] = i;
  sum<<<16, 256, 8 * sizeof(double)>>>(x, partial, n);
  cudaDeviceSynchronize();
  puts(partial[0] == n * (n - 1) / 2 ? "right" : "wrong");
}
