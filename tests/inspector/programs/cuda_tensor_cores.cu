#include <mma.h>
#include <stdio.h>
using namespace nvcuda;
const int N = 64;

__global__ void product(const half* a, const half* b, float* c) {
  wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> left;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> right;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums;
  wmma::fill_fragment(sums, 0.0f);
  for (int k = 0; k < N; k += 16) {
    wmma::load_matrix_sync(left, a + blockIdx.y * 16 * N + k, N);
    wmma::load_matrix_sync(right, b + blockIdx.x * 16 * N + k, N);
    wmma::mma_sync(sums, left, right, sums);
  }
  wmma::store_matrix_sync(c + (blockIdx.y * N + blockIdx.x) * 16, sums, N, wmma::mem_row_major);
}

int main() {
  half* a;
  float* c;
  cudaMallocManaged(&a, N * N * sizeof(half));
  cudaMallocManaged(&c, N * N * sizeof(float));
  for (int i = 0; i < N * N; i++) a[i] = __float2half(i / N % 4);
  product<<<dim3(N / 16, N / 16), 32>>>(a, a, c);
  cudaDeviceSynchronize();
  puts(c[2 * N + 3] == 6 * N ? "right" : "wrong");
}
