#include <cstdint>
#include <cstdio>
#include <random>
#include <vector>

__global__ void histogram(const uint8_t* data, size_t n, unsigned* bins) {
  __shared__ unsigned own[256];
  for (int bin = threadIdx.x; bin < 256; bin += blockDim.x) own[bin] = 0;
  __syncthreads();
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x)
    atomicAdd(&own[data[i]], 1);
  __syncthreads();
  for (int bin = threadIdx.x; bin < 256; bin += blockDim.x) atomicAdd(bins + bin, own[bin]);
}

int main() {
  cudaDeviceProp gpu;
  cudaGetDeviceProperties(&gpu, 0);
  std::mt19937 random(1);
  std::vector<uint8_t> data(100000);
  std::vector<unsigned> expected(256), got(256);
  for (auto& each : data) expected[each = random()]++;
  uint8_t* d_data;
  unsigned* d_bins;
  cudaMalloc(&d_data, data.size());
  cudaMalloc(&d_bins, 1024);
  cudaMemset(d_bins, 0, 1024);
  cudaMemcpy(d_data, data.data(), data.size(), cudaMemcpyHostToDevice);
  histogram<<<gpu.multiProcessorCount, 128>>>(d_data, data.size(), d_bins);
  cudaMemcpy(got.data(), d_bins, 1024, cudaMemcpyDeviceToHost);
  puts(got == expected ? "right" : "wrong");
}
