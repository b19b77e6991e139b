#include <cuda_fp16.h>
#include <stdio.h>

__global__ void axpy(half2 a, const half2* x, half2* y, unsigned short pairs, bool negate) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < pairs) y[i] = __hfma2(negate ? __hneg2(a) : a, x[i], x[i]);
}

int main() {
  const int pairs = 2048, chunk = pairs / 2;
  half2 *host, *x, *y;
  cudaMallocHost(&host, pairs * sizeof(half2));
  cudaMalloc(&x, pairs * sizeof(half2));
  cudaMalloc(&y, pairs * sizeof(half2));
  for (int i = 0; i < pairs; i++) host[i] = __floats2half2_rn(i % 100, 0.5f);
  cudaStream_t streams[2];
  for (int s = 0; s < 2; s++) {
    cudaStreamCreate(&streams[s]);
    cudaMemcpyAsync(x + s * chunk, host + s * chunk, chunk * 4, cudaMemcpyHostToDevice, streams[s]);
    axpy<<<chunk / 256, 256, 0, streams[s]>>>(__float2half2_rn(2), x + s * chunk, y + s * chunk, chunk, false);
    cudaMemcpyAsync(host + s * chunk, y + s * chunk, chunk * 4, cudaMemcpyDeviceToHost, streams[s]);
  }
  for (auto stream : streams) cudaStreamSynchronize(stream);
  float2 last = __half22float2(host[pairs - 1]);
  puts(last.x == 3 * 47 && last.y == 1.5f ? "right" : "wrong");
  cudaFreeHost(host);
}
