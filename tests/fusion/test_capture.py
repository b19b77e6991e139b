"""Which copies between the host and the GPU the imitation of a CUDA graph refuses."""

import pytest
import torch

from labs.fusion import capture
from labs.kit.child.outcome import Stop
from labs.kit.child.torch_placement import Devices
from labs.kit.child.triton.operators import address_of

TO_THE_HOST = [
    lambda x, host: x.cpu(),
    lambda x, host: x.to("cpu"),
    lambda x, host: x.to(device="cpu"),
    lambda x, host: x.to(torch.device("cpu")),
    lambda x, host: x.to(host.device),
    lambda x, host: x.type_as(host),
    lambda x, host: host.copy_(x),
]


def imitating():
    return capture.imitating(capture.Gpu(Devices("", key=address_of)))


@pytest.mark.parametrize("copy", TO_THE_HOST)
def test_a_copy_to_the_host_is_refused_only_in_a_capture(copy):
    x = torch.ones(3)
    with imitating():
        host = torch.zeros(3)
        copied = copy(x, host)
        assert copied.device == host.device != x.device
        with (
            pytest.raises(Stop, match="Copying a tensor to the CPU"),
            torch.cuda.graph(torch.cuda.CUDAGraph()),
        ):
            copy(x, host)


def test_a_move_to_where_a_tensor_is_already_copies_nothing():
    x = torch.ones(3)
    with imitating():
        host = torch.zeros(3)
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            assert x.to(x.device) is x
            assert x.to(device=x.device, dtype=torch.float32) is x
            assert host.to("cpu") is host
