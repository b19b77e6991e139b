"""A variational autoencoder, with everything made on the GPU by default."""

import torch
import torch.nn.functional as F
from torch import nn
from torch.distributions import Normal, kl_divergence

torch.set_default_device("cuda")
noise = torch.Generator(device="cuda").manual_seed(3)


class VAE(nn.Module):
    def __init__(self):
        super().__init__()
        self.encode = nn.Sequential(nn.Linear(64, 32), nn.SiLU(), nn.Linear(32, 8))
        self.decode = nn.Sequential(nn.Linear(4, 32), nn.SiLU(), nn.Linear(32, 64))

    def forward(self, x):
        mean, log_variance = self.encode(x).chunk(2, dim=-1)
        posterior = Normal(mean, torch.exp(0.5 * log_variance))
        return self.decode(posterior.rsample()), posterior


model = VAE()
optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
images = torch.bernoulli(torch.rand(64, 64, generator=noise))
losses = []
for batch in torch.randperm(64, generator=noise).split(16):
    logits, posterior = model(images[batch])
    error = F.binary_cross_entropy_with_logits(logits, images[batch], reduction="sum")
    loss = error + kl_divergence(posterior, Normal(0.0, 1.0)).sum()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    losses.append(loss.detach())

with torch.no_grad():
    samples = model.decode(torch.randn(2, 4)).sigmoid()
print(torch.stack(losses), samples.device, torch.get_default_device())
