#include <iostream>
#include <numeric>
#include <vector>
using namespace std;

constexpr int TILE = 32, SIDE = 256;

__global__ void naive(float* out, const float* in) {
  int x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * TILE + threadIdx.y;
  out[x * SIDE + y] = in[y * SIDE + x];
}

template <int PAD>
__global__ void __launch_bounds__(TILE * TILE) tiled(float* out, const float* in) {
  __shared__ float tile[TILE][TILE + PAD];
  int left = blockIdx.x * TILE, top = blockIdx.y * TILE;
  tile[threadIdx.y][threadIdx.x] = in[(top + threadIdx.y) * SIDE + left + threadIdx.x];
  __syncthreads();
  out[(left + threadIdx.y) * SIDE + top + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}

int main() {
  vector<float> host(SIDE * SIDE);
  iota(host.begin(), host.end(), 0.0f);
  size_t bytes = host.size() * sizeof(float);
  float *a, *b;
  cudaMalloc(&a, bytes);
  cudaMalloc(&b, bytes);
  cudaMemcpy(a, host.data(), bytes, cudaMemcpyHostToDevice);
  cudaEvent_t start, stop;
  cudaEventCreate(&start);
  cudaEventCreate(&stop);
  dim3 gridDim(SIDE / TILE, SIDE / TILE), blockDim(TILE, TILE);
  cudaEventRecord(start);
  naive<<<gridDim, blockDim>>>(b, a);
  tiled<0><<<gridDim, blockDim>>>(a, b);
  tiled<1> <<< gridDim,
               blockDim >>> (b, a);
  cudaEventRecord(stop);
  cudaEventSynchronize(stop);
  float ms;
  cudaEventElapsedTime(&ms, start, stop);
  cudaMemcpy(host.data(), b, bytes, cudaMemcpyDeviceToHost);
  cout << (host[1] == SIDE && max(ms, 0.0f) == ms ? "right" : "wrong") << endl;
}
