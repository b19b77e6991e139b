// A seven-point stencil on a 3-D grid, with its weights in constant memory.
#include <cmath>
#include <cstdio>

#define N 20
#define AT(i, j, k) (((i) * N + (j)) * N + (k))
__constant__ float weights[2];

__global__ void stencil(const float* in, float* out) {
  int k = blockIdx.x * blockDim.x + threadIdx.x;
  int j = blockIdx.y * blockDim.y + threadIdx.y;
  int i = blockIdx.z * blockDim.z + threadIdx.z;
  if (min(i, min(j, k)) < 1 || max(i, max(j, k)) > N - 2) return;
  float around = in[AT(i - 1, j, k)] + in[AT(i + 1, j, k)] + in[AT(i, j - 1, k)] +
                 in[AT(i, j + 1, k)] + in[AT(i, j, k - 1)] + in[AT(i, j, k + 1)];
  out[AT(i, j, k)] = __fmaf_rn(weights[0], in[AT(i, j, k)], weights[1] * around);
}

int main() {
  static float field[N * N * N];
  for (int at = 0; at < N * N * N; at++) field[at] = (at % N) * (at % N);
  const float laplacian[] = {-6, 1};
  cudaMemcpyToSymbol(weights, laplacian, sizeof laplacian);
  float *in, *out;
  cudaMalloc(&in, sizeof field);
  cudaMalloc(&out, sizeof field);
  cudaMemcpy(in, field, sizeof field, cudaMemcpyDefault);
  stencil<<<dim3(3, 3, 3), dim3(8, 8, 8)>>>(in, out);
  cudaMemcpy(field, out, sizeof field, cudaMemcpyDeviceToHost);
  puts(std::fabs(field[AT(5, 6, 7)] - 2) < 1e-4 ? "right" : "wrong");
}
