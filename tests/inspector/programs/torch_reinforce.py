"""A policy gradient on a toy walk, and per-sample gradients with `torch.func`."""

import numpy as np
import torch
from torch import nn
from torch.distributions import Categorical
from torch.func import functional_call, grad, vmap

device = torch.device("cuda")
policy = nn.Sequential(nn.Linear(2, 16), nn.Tanh(), nn.Linear(16, 2)).to(device)
optimizer = torch.optim.Adam(policy.parameters(), lr=1e-2)

for episode in range(2):
    state = np.zeros(2)
    log_probabilities, rewards = [], []
    for _ in range(6):
        choice = Categorical(logits=policy(torch.from_numpy(state).float().to(device)))
        action = choice.sample()
        log_probabilities.append(choice.log_prob(action))
        state[action.item()] += 1
        rewards.append(state[0] - state[1])
    returns = torch.as_tensor(np.cumsum(rewards[::-1])[::-1].copy(), device=device)
    returns = (returns - returns.mean()) / (returns.std() + 1e-6)
    optimizer.zero_grad()
    (-torch.stack(log_probabilities) * returns).sum().backward()
    optimizer.step()
    print("episode", episode, sum(rewards))


def score(weights, state):
    return functional_call(policy, weights, (state,)).logsumexp(-1)


weights = {name: value.detach() for name, value in policy.named_parameters()}
each = vmap(grad(score), in_dims=(None, 0))(weights, torch.randn(5, 2, device=device))
print(each["0.weight"].shape, each["0.weight"].device)
