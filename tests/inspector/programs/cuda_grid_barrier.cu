#include <cooperative_groups.h>
#include <cstdio>

__global__ void reverse(int* x) {
  auto grid = cooperative_groups::this_grid();
  int theirs = x[grid.size() - 1 - grid.thread_rank()];
  grid.sync();
  x[grid.thread_rank()] = theirs;
}

int main() {
  int* x;
  cudaMallocManaged(&x, 128 * sizeof(int));
  for (int i = 0; i < 128; i++) x[i] = i;
  void* arguments[] = {&x};
  cudaLaunchCooperativeKernel((void*)reverse, 2, 64, arguments);
  cudaDeviceSynchronize();
  puts(x[0] == 127 ? "right" : "wrong");
}
