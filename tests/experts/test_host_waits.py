"""Which lines would make the host wait, with `x` and `ends` on a GPU."""

import runpy
from types import ModuleType

import pytest
import torch

from labs.experts.host_waits import noting_waits
from labs.kit.child.outcome import Stop
from labs.kit.child.worker import MODULE_NAME


@pytest.fixture
def waits_of(tmp_path):
    def run(line):
        answer = ModuleType(MODULE_NAME)
        answer.__file__ = str(tmp_path / "answer.py")
        (tmp_path / "answer.py").write_text(f"import torch\ndef f(x, ends):\n    {line}\n")
        function = runpy.run_path(answer.__file__, run_name=MODULE_NAME)["f"]
        arguments = torch.ones(4, 3), torch.tensor([1, 1, 4])
        with noting_waits(answer) as waits:
            function(*arguments)
        return waits

    return run


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ("ends.cpu()", "to the CPU"),
        ("ends.to('cpu')", "to the CPU"),
        ("ends.to('cpu').tolist(); ends + ends", "to the CPU"),
        ("ends.to('cpu', torch.int32)", "to the CPU"),
        ("ends.to(device=torch.device('cpu'))", "to the CPU"),
        ("ends.to(torch.zeros(1))", "to the CPU"),
        ("ends.type(torch.IntTensor)", "to the CPU"),
        ("torch.as_tensor(ends, device='cpu')", "to the CPU"),
        ("torch.tensor([ends[0], ends[1]])", "to the CPU"),
        ("torch.empty(3).copy_(ends)", "to the CPU"),
        ("torch.empty(3)[:] = ends", "to the CPU"),
        ("torch.tensor([0], device=x.device)", "to the GPU"),
        ("ends.new_tensor([0])", "to the GPU"),
        ("torch.arange(3).to(x.device) + ends", "to the GPU"),
        ("x[torch.arange(2)]", "to the GPU"),
        ("x[:, [0, 2]]", "to the GPU"),
        ("print(ends)", "for printing"),
        ("f'{ends}'", "for printing"),
        ("ends.numpy()", "for NumPy"),
        ("x[: ends[0]]", "for item"),
    ],
)
def test_a_wait_is_noted_once(waits_of, line, why):
    (wait,) = waits_of(line)
    assert why in wait["why"]
    assert wait["line"] == 3


@pytest.mark.parametrize(
    "line",
    [
        "ends.to(x.device, torch.int32).to(x).type(torch.int64).type_as(x)",
        "ends.to(str(x.device))",
        "ends.to(x.device.type)",
        "ends.to('cuda' if torch.cuda.is_available() and x.is_cuda else 'cpu')",
        "with torch.device(x.device): torch.arange(3) + ends",
        "torch.arange(3).to(x.device, non_blocking=True) + ends",
        "torch.as_tensor(ends) * torch.tensor(2)",
        "torch.arange(3).bincount().tolist()",
        "torch.zeros_like(ends, device='cpu').tolist()",
        "x.tensor_split(torch.tensor([1, 2]))",
        "ends[1:] = 0",
    ],
)
def test_nothing_else_is_blamed(waits_of, line):
    assert waits_of(line) == []


@pytest.mark.parametrize("line", ["torch.arange(3) + ends", "torch.arange(9)[ends]"])
def test_two_devices_in_one_call_are_refused(waits_of, line):
    with pytest.raises(Stop, match="On a GPU this would fail"):
        waits_of(line)
