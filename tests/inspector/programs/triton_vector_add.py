import torch
import triton
import triton.language as tl

DEVICE = triton.runtime.driver.active.get_active_torch_device()


@triton.jit
def add_kernel(x_ptr, y_ptr, out_ptr, n, BLOCK: tl.constexpr):
    at = tl.program_id(axis=0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < n
    tl.store(out_ptr + at, tl.load(x_ptr + at, inside) + tl.load(y_ptr + at, inside), inside)


def add(x, y):
    out = torch.empty_like(x)
    assert x.device == DEVICE and out.is_cuda
    n = out.numel()
    add_kernel[lambda meta: (triton.cdiv(n, meta["BLOCK"]),)](x, y, out, n, BLOCK=1024)
    return out


@triton.testing.perf_report(
    triton.testing.Benchmark(
        x_names=["size"],
        x_vals=[2**power for power in range(12, 28)],
        line_arg="provider",
        line_vals=["triton", "torch"],
        line_names=["Triton", "Torch"],
        plot_name="add",
        args={},
    )
)
def benchmark(size, provider):
    x = torch.rand(size, device=DEVICE)
    return triton.testing.do_bench(lambda: add(x, x) if provider == "triton" else x + x)


x = torch.rand(100_003, device=DEVICE)
y = torch.rand(100_003, device=DEVICE)
torch.testing.assert_close(add(x, y), x + y)
print("right")
benchmark.run(print_data=True)
