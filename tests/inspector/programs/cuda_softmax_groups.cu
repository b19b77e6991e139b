#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda_bf16.h>
#include <float.h>
#include <stdio.h>
namespace cg = cooperative_groups;

__global__ void softmax(__nv_bfloat16* out, const float* x, int rows, int columns) {
  cg::thread_block block = cg::this_thread_block();
  cg::thread_block_tile<32> warp = cg::tiled_partition<32>(block);
  int row = blockIdx.x * warp.meta_group_size() + warp.meta_group_rank();
  if (row >= rows) return;
  x += row * columns;
  float peak = -FLT_MAX, total = 0;
  for (int i = warp.thread_rank(); i < columns; i += warp.size()) peak = fmaxf(peak, x[i]);
  peak = cg::reduce(warp, peak, cg::greater<float>());
  for (int i = warp.thread_rank(); i < columns; i += warp.size()) total += __expf(x[i] - peak);
  total = cg::reduce(warp, total, cg::plus<float>());
  for (int i = warp.thread_rank(); i < columns; i += warp.size())
    out[row * columns + i] = __float2bfloat16(__fdividef(__expf(x[i] - peak), total));
}

int main() {
  const int rows = 10, columns = 100;
  float* x;
  __nv_bfloat16* out;
  cudaMallocManaged(&x, rows * columns * 4);
  cudaMallocManaged(&out, rows * columns * 2);
  for (int i = 0; i < rows * columns; i++) x[i] = 100 + sinf(i);
  softmax<<<3, 128>>>(out, x, rows, columns);
  cudaDeviceSynchronize();
  float total = 0;
  for (int i = 0; i < rows * columns; i++) total += __bfloat162float(out[i]);
  puts(fabsf(total - rows) < 0.02f ? "right" : "wrong");
}
