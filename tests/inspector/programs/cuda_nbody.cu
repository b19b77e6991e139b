#include <algorithm>
#include <chrono>
#include <iostream>

struct Body { float3 position; float mass; };

__host__ __device__ inline float3 pull(Body on, Body by) {
  float3 r = make_float3(by.position.x - on.position.x, by.position.y - on.position.y, by.position.z - on.position.z);
  float inverse = rsqrtf(r.x * r.x + r.y * r.y + r.z * r.z + 0.01f);
  float strength = by.mass * inverse * inverse * inverse;
  return make_float3(r.x * strength, r.y * strength, r.z * strength);
}

__global__ void forces(const Body* bodies, float* along_x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  Body own = bodies[i];
  float total = 0;
  for (int j = 0; j < n; j++) total += pull(own, bodies[j]).x;
  along_x[i] = total;
}

int main() {
  const int n = 256;
  Body* bodies;
  float* along_x;
  cudaMallocManaged(&bodies, n * sizeof(Body));
  cudaMallocManaged(&along_x, n * sizeof(float));
  for (int i = 0; i < n; i++) bodies[i] = {make_float3(i, i % 3, 0), 1};
  auto start = std::chrono::steady_clock::now();
  forces<<<n / 64, 64>>>(bodies, along_x, n);
  cudaDeviceSynchronize();
  std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  float expected = 0;
  std::for_each(bodies, bodies + n, [&](const Body& by) { expected += pull(bodies[0], by).x; });
  std::cout << (std::abs(along_x[0] - expected) < 1e-4 && taken.count() > 0 ? "right\n" : "wrong\n");
}
