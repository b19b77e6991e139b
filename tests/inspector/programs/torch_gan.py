"""A convolutional GAN with a gradient penalty, in the style of older code."""

import numpy as np
import torch
from torch import nn
from torch.autograd import Variable

cuda = torch.cuda.is_available()
Tensor = torch.cuda.FloatTensor if cuda else torch.FloatTensor

generator = nn.Sequential(
    nn.ConvTranspose2d(8, 16, 4),
    nn.BatchNorm2d(16),
    nn.ReLU(True),
    nn.ConvTranspose2d(16, 1, 4, 2, 1),
    nn.Tanh(),
)
critic = nn.Sequential(
    nn.Conv2d(1, 8, 4, 2, 1), nn.LeakyReLU(0.2), nn.Conv2d(8, 1, 4), nn.Sigmoid()
)
bce = nn.BCELoss()
if cuda:
    generator.cuda()
    critic.cuda()
    bce.cuda()
g_optimizer = torch.optim.Adam(generator.parameters(), lr=2e-4, betas=(0.5, 0.999))
c_optimizer = torch.optim.RMSprop(critic.parameters(), lr=2e-4)

for step in range(2):
    real = Variable(torch.rand(6, 1, 8, 8).type(Tensor))
    ones = Tensor(6).fill_(1.0)
    fake = generator(Tensor(np.random.normal(0, 1, (6, 8, 1, 1))))

    mix = torch.rand(6, 1, 1, 1).type_as(real)
    between = (mix * real + (1 - mix) * fake.detach()).requires_grad_(True)
    (slope,) = torch.autograd.grad(critic(between).sum(), between, create_graph=True)
    penalty = ((slope.flatten(1).norm(2, dim=1) - 1) ** 2).mean()
    c_loss = bce(critic(real).view(-1), ones) + bce(critic(fake.detach()).view(-1), 1 - ones)
    c_optimizer.zero_grad()
    (c_loss + 10 * penalty).backward()
    c_optimizer.step()

    g_optimizer.zero_grad()
    g_loss = bce(critic(fake).view(-1), ones)
    g_loss.backward()
    g_optimizer.step()
    print(f"[{step}] critic {c_loss:.3f} generator {g_loss:.3f}")

print(fake.type(), fake.detach().cpu().numpy().shape)
