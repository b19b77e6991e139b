"""The Triton emulator, in a process of its own, against PyTorch and a GPU's rules for integers."""

from labs.inspector import running

SCRIPT = """
import torch, triton, triton.language as tl

@triton.jit
def kernel(x_ptr, out_ptr, FUNCTION: tl.constexpr):
    at = tl.arange(0, 16)
    tl.store(out_ptr + at, FUNCTION(tl.load(x_ptr + at)))

@triton.jit
def divides(x): return x // 3 * 100 + x % 3
@triton.jit
def scans(x): return tl.cumsum(x, 0, reverse=True)
@triton.jit
def sorts(x): return tl.sort(x, descending=True)
@triton.jit
def finds(x): return x * 0 + tl.argmax(x, 0)
@triton.jit
def rounds(x): return x.to(tl.bfloat16).to(tl.float32)
@triton.jit
def wraps(x): return (x.to(tl.uint8) >> 1).to(tl.int32)
@triton.jit
def turns(x): return tl.ravel(tl.trans(x.reshape(2, 8)))
@triton.jit
def counts(x): return tl.histogram(tl.abs(x), 16)

torch.manual_seed(0)
whole = torch.randperm(16, device="cuda").int() - 8
real = torch.randn(16, device="cuda")
for function, x, expected in [
    (divides, whole, whole.div(3, rounding_mode="trunc") * 100 + whole.fmod(3)),
    (scans, whole, whole.flip(0).cumsum(0).flip(0).int()),
    (sorts, real, real.sort(descending=True).values),
    (finds, whole, torch.full_like(whole, whole.argmax().item())),
    (rounds, real, real.bfloat16().float()),
    (wraps, whole, (whole.byte() >> 1).int()),
    (turns, real, real.view(2, 8).T.flatten()),
    (counts, whole, whole.abs().bincount(minlength=16).int()),
]:
    out = torch.empty_like(x)
    kernel[(1,)](x, out, function)
    print(torch.equal(out, expected))
"""


def test_its_operations_give_what_pytorchs_do(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    run = running.run(running.request_for(tmp_path / "script.py", (), None, "H100"))
    assert run.findings.output.split() == ["True"] * 8, (run.refusal, run.findings.faults)
