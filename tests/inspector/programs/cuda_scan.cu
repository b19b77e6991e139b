// A Kogge-Stone scan in each block, and a compaction by votes.
#include <stdio.h>

__managed__ int kept;

__global__ void scan(int* x) {
  __shared__ int sums[2][256];
  int t = threadIdx.x, side = 0;
  sums[0][t] = x[t];
  for (int reach = 1; reach < blockDim.x; reach *= 2, side ^= 1) {
    __syncthreads();
    sums[side ^ 1][t] = sums[side][t] + (t >= reach ? sums[side][t - reach] : 0);
  }
  x[t] = sums[side][t];
}

__global__ void keep_even(const int* x, int* out, int* unused) {
  int lane = threadIdx.x & 31, start;
  bool is_even = x[threadIdx.x] % 2 == 0;
  unsigned votes = __ballot_sync(~0u, is_even);
  if (lane == 0) start = atomicAdd(&kept, __popc(votes));
  start = __shfl_sync(~0u, start, 0);
  if (is_even) out[start + __popc(votes & ((1u << lane) - 1))] = x[threadIdx.x];
}

int main() {
  int *x, *even;
  cudaMallocManaged(&x, 1024);
  cudaMallocManaged(&even, 1024);
  for (int i = 0; i < 256; i++) x[i] = 1;
  scan<<<1, 256>>>(x);
  keep_even<<<1, 256>>>(x, even, NULL);
  cudaDeviceSynchronize();
  puts(x[255] == 256 && kept == 128 && even[127] % 2 == 0 ? "right" : "wrong");
}
