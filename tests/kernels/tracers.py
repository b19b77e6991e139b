"""Ways to capture a function of tensors. One that missed a kernel would return unwritten memory."""

import torch
from torch.fx.experimental.proxy_tensor import make_fx


def _exported(function, *inputs):
    class Module(torch.nn.Module):
        def forward(self, *tensors):
            return function(*tensors)

    return torch.export.export(Module(), inputs).module()


def _mapped(function, *_):
    return lambda *tensors: torch.vmap(function)(*(each[None] for each in tensors))[0]


TRACERS = {
    "make_fx": lambda function, *inputs: make_fx(function)(*inputs),
    "fake tensors": lambda function, *inputs: make_fx(function, tracing_mode="fake")(*inputs),
    "jit.trace": lambda function, *inputs: torch.jit.trace(function, inputs),
    "export": _exported,
    "vmap": _mapped,
}
