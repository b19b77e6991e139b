"""Every kernel of the lab on torch tensors: emulated on the CPU, and compiled if there is a GPU."""

import sys
from functools import partial

import pytest
import torch

from labs.kit import checking
from labs.kit.errors import UsageError
from labs.tiling import LAB, matmul, nvrtc, tensors, tuned
from labs.tiling.bench import on_device
from labs.tiling.launches import RUNGS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="CUDA C++ is for Linux")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
every_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
SHAPES = {
    "cpu": [(1, 1, 1), (130, 3, 9), (5, 131, 34), (33, 17, 2)],
    "cuda": [
        (1, 1, 1),
        (130, 3, 9),
        (5, 131, 34),
        (256, 384, 64),
        (1000, 777, 1023),
        (64, 64, 20000),
    ],
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def assert_right(fn, *inputs):
    assert on_device.worst_error(fn, torch.matmul, inputs) <= 1


@every_device
@pytest.mark.parametrize("rung", RUNGS)
def test_a_rung_is_right_at_any_size(rung, device):
    fn = on_device.as_function(LAB.folder / "solutions" / f"{rung}.cu", rung)
    for shape in SHAPES[device]:
        assert_right(fn, *on_device.random_inputs(rung, *shape, device))


@pytest.mark.parametrize("rung", RUNGS)
def test_a_rung_is_timed_with_the_launch_that_it_is_checked_with(rung):
    case = checking.cases_of(LAB.exercise(rung), 0)[0]
    assert case.expected == RUNGS[rung]


def test_an_exercise_that_the_gpu_cannot_launch_says_so(tmp_path):
    assert "not run on a device" in on_device.summary(tmp_path / "new.cu", "new")


@every_device
@pytest.mark.parametrize("sizes", tuned.CHOICES, ids=str)
def test_the_tuned_kernel_is_right_at_any_size(sizes, device):
    for shape in [*SHAPES[device], (129, 132, 40)]:
        inputs = on_device.random_inputs("naive", *shape, device)
        assert_right(partial(tuned.multiply_with, sizes), *inputs)


def test_the_tolerance_refuses_zeros_a_dropped_term_and_tf32():
    a, b = on_device.random_inputs("naive", 32, 32, 1023, "cpu")
    for fn in (
        lambda a, b: 0 * a @ b,
        lambda a, b: a[:, 1:] @ b[1:],
        lambda a, b: a.half().float() @ b,
    ):
        assert on_device.worst_error(fn, torch.matmul, (a, b)) > 1


@every_device
def test_matmul_takes_any_strides_and_alignment(device):
    x = torch.randn(41, 40, device=device)
    for a in (
        x[:12, :8],
        x.T[:12, :8],
        x[::2, ::5],
        x.flatten()[1:97].view(12, 8),
        x[:1, :8].expand(3, 8),
    ):
        assert_right(matmul, a, x[:8, 3:15])


@every_device
def test_an_infinity_stays_in_its_own_row_and_column(device):
    a = torch.rand(5, 7, device=device) + 1
    b = torch.rand(7, 6, device=device) + 1
    a[4, 6] = b[6, 5] = torch.inf
    torch.testing.assert_close(matmul(a, b), a @ b)


@every_device
@pytest.mark.parametrize(("m", "n", "k"), [(0, 3, 2), (3, 0, 2), (3, 2, 0)])
def test_an_empty_side_gives_zeros(m, n, k, device):
    got = matmul(*on_device.random_inputs("naive", m, n, k, device))
    assert got.shape == (m, n) and not got.any()


@every_device
def test_gradients_flow_to_both(device):
    a, b = (x.requires_grad_() for x in on_device.random_inputs("naive", 5, 7, 6, device))
    ours, theirs = (torch.autograd.grad(fn(a, b).sin().sum(), (a, b)) for fn in (matmul, torch.mm))
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("shape", [(50, 3, 4), (3, 50, 4), (3, 4, 50)])
def test_what_is_too_large_for_one_launch_is_cut_up(shape, monkeypatch):
    monkeypatch.setattr(tensors, "MAX_ELEMENTS", 100)
    assert_right(matmul, *on_device.random_inputs("naive", *shape, "cpu"))


@pytest.mark.parametrize(
    ("a", "error", "words"),
    [
        ([[1.0]], TypeError, "torch.Tensor"),
        (torch.ones(2, 2).half(), TypeError, "float32"),
        (torch.ones(2, 2).to_sparse(), TypeError, "dense"),
        (torch.ones(2, 3), ValueError, "cannot multiply"),
        (torch.ones(2), ValueError, "cannot multiply"),
        (torch.ones(2, 2, device="meta"), ValueError, "one NVIDIA GPU"),
    ],
)
def test_bad_input_is_named(a, error, words):
    with pytest.raises(error, match=words):
        matmul(a, torch.ones(2, 2))


@pytest.mark.parametrize("capability", [75, 80, 86, 89, 90])
def test_everything_compiles_for_real_gpus(capability):
    folders = ["solutions", "starters"] if capability == 75 else ["solutions"]
    builds = [(file, ()) for folder in folders for file in (LAB.folder / folder).glob("*.cu")]
    for file, macros in [*builds, *((tuned.SOURCE, sizes.macros) for sizes in tuned.CHOICES)]:
        cubin = nvrtc.to_cubin(file, capability, macros)
        # The file ends with its table of segments, of which CuPy drops the last byte.
        table = int.from_bytes(cubin[32:40], "little")
        entries = cubin[56]
        assert cubin[:4] == b"\x7fELF" and len(cubin) >= table + 56 * entries


def test_nvrtcs_error_has_the_line(tmp_path):
    (tmp_path / "mine.cu").write_text("\n__global__ void f() { nonsense; }")
    with pytest.raises(UsageError, match=r"mine.cu\(2\)"):
        nvrtc.to_cubin(tmp_path / "mine.cu", 75)


def test_a_driver_that_is_too_old_is_explained(monkeypatch):
    import cupy

    class Refusing:
        def load(self, cubin):
            raise RuntimeError("CUDA_ERROR_UNSUPPORTED_PTX_VERSION: an unsupported toolchain.")

    monkeypatch.setattr(cupy.cuda, "Module", Refusing)
    monkeypatch.setattr(cupy.cuda.runtime, "driverGetVersion", lambda: 12020)
    with pytest.raises(UsageError, match=r"supports CUDA 12\.2.*cupy-cuda12x"):
        nvrtc.load(b"", "matmul")


@needs_gpu
def test_offsets_past_2_to_the_31():
    a, b = on_device.random_inputs("naive", 32769, 65536, 16)
    torch.testing.assert_close(matmul(a, b)[-2:], a[-2:] @ b, atol=1e-4, rtol=0)


@needs_gpu
def test_it_runs_on_the_current_stream_and_so_in_a_graph():
    a, b = on_device.random_inputs("naive", 200, 300, 64)
    matmul(a, b)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        c = matmul(a, b)
    a.normal_()
    graph.replay()
    assert torch.equal(c, matmul(a, b))


@needs_gpu
@pytest.mark.parametrize("name", ["barriers", "shared_tiles", "bank_conflicts", "tensor_cores"])
def test_a_right_answer_is_also_run_on_the_gpu(name):
    exercise = LAB.exercise(name)
    assert "Compiled and right" in checking._run_on_device(LAB, exercise, LAB.solution(exercise))
