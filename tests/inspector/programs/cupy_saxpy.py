import cupy as cp

SOURCE = r"""
extern "C" __global__ void saxpy(float a, const float* x, float* y, int n) {
    int i = blockDim.x * blockIdx.x + threadIdx.x;
    if (i < n) y[i] += a * x[2 * i];
}
"""

saxpy = cp.RawKernel(SOURCE, "saxpy")
x = cp.random.rand(2000, dtype=cp.float32)
y = cp.ones(1010, dtype=cp.float32)
saxpy((4,), (256,), (cp.float32(3), x, y[10:], 1000))
cp.cuda.Stream.null.synchronize()
assert cp.allclose(y[10:], 1 + 3 * x[::2]) and cp.asnumpy(y)[:10].sum() == 10
print("right")
