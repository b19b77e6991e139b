// Breadth-first search of a ring, a level to each launch.
#include <climits>
#include <cstdio>
#include <cstring>

struct Graph { int *first, *neighbours, vertices; };

__global__ void visit(Graph graph, unsigned* levels, unsigned level, int* has_grown) {
  int vertex = blockIdx.x * blockDim.x + threadIdx.x;
  if (vertex >= graph.vertices || atomicAdd(levels + vertex, 0) != level) return;
  for (int edge = graph.first[vertex]; edge < graph.first[vertex + 1]; edge++)
    if (atomicCAS(&levels[graph.neighbours[edge]], UINT_MAX, level + 1) == UINT_MAX) *has_grown = 1;
}

int main() {
  const int n = 100;
  Graph graph{nullptr, nullptr, n};
  unsigned* levels;
  int *has_grown, grew = 1;
  cudaMallocManaged(&graph.first, (n + 1) * 4);
  cudaMallocManaged(&graph.neighbours, 2 * n * 4);
  cudaMallocManaged(&levels, n * 4);
  cudaMalloc(&has_grown, 4);
  for (int v = 0; v <= n; v++) graph.first[v] = 2 * v;
  for (int v = 0; v < n; v++) graph.neighbours[2 * v] = (v + 1) % n, graph.neighbours[2 * v + 1] = (v + n - 1) % n;
  std::memset(levels, 0xff, n * 4);
  levels[0] = 0;
  for (unsigned level = 0; grew; level++) {
    cudaMemset(has_grown, 0, 4);
    visit<<<2, 64>>>(graph, levels, level, has_grown);
    cudaMemcpy(&grew, has_grown, 4, cudaMemcpyDeviceToHost);
  }
  puts(levels[50] == 50 && levels[99] == 1 ? "right" : "wrong");
}
