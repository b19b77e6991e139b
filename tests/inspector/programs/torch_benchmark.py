"""Time a product and a GELU written out by hand, with events, a side stream and a graph."""

import math

import torch

properties = torch.cuda.get_device_properties(0)
print(properties.name, properties.multi_processor_count, torch.cuda.get_device_capability())


def gelu(x):
    return 0.5 * x * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def milliseconds(function, repeats=20):
    start = torch.cuda.Event(enable_timing=True)
    end = torch.cuda.Event(enable_timing=True)
    function()
    start.record()
    for _ in range(repeats):
        function()
    end.record()
    torch.cuda.synchronize()
    return start.elapsed_time(end) / repeats


n = 1024
a = torch.randn(n, n, device="cuda", dtype=torch.bfloat16)
b = torch.randn_like(a)
print(f"matmul: {2 * n**3 / milliseconds(lambda: a @ b) / 1e9:.1f} TFLOP/s")
rows = torch.randn(64, n, device="cuda")
print(f"gelu: {milliseconds(lambda: gelu(rows)):.3f} ms")

side = torch.cuda.Stream()
side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    gelu(rows)
torch.cuda.current_stream().wait_stream(side)

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    result = gelu(rows)
rows.copy_(torch.ones(64, n))
graph.replay()
torch.testing.assert_close(result, torch.nn.functional.gelu(rows, approximate="tanh"))
print(f"graph: {milliseconds(graph.replay):.3f} ms")
