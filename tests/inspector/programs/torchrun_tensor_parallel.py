import os

import torch
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

mesh = init_device_mesh("cuda", (int(os.environ["WORLD_SIZE"]),))
torch.manual_seed(0)
mlp = torch.nn.Sequential(torch.nn.Linear(16, 64), torch.nn.GELU(), torch.nn.Linear(64, 16)).cuda()
x = torch.randn(8, 16, device="cuda")
expected = mlp(x)
parallelize_module(mlp, mesh, {"0": ColwiseParallel(), "2": RowwiseParallel()})
y = mlp(x)
y.sum().backward()
if mesh.get_rank() == 0:
    print("right" if torch.allclose(y, expected, atol=1e-5) else "wrong")
