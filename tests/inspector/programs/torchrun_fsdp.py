import os

import torch
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

mesh = init_device_mesh("cuda", (int(os.environ["WORLD_SIZE"]),))
model = torch.nn.Sequential(*(torch.nn.Linear(32, 32) for _ in range(2))).cuda()
for layer in model:
    fully_shard(layer, mesh=mesh)
fully_shard(model, mesh=mesh)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
x = torch.randn(4, 32, device="cuda")
losses = []
for _ in range(2):
    losses.append(model(x).square().mean())
    losses[-1].backward()
    optimizer.step()
    optimizer.zero_grad()
if mesh.get_rank() == 0:
    print("right" if losses[1] < losses[0] else "wrong")
