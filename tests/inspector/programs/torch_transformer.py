"""`nn.Transformer` on a copying task, with padding, a custom gradient and the profiler."""

import torch
from torch import nn
from torch.profiler import ProfilerActivity, profile, record_function

device = "cuda"


class RoundThrough(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.round()

    @staticmethod
    def backward(ctx, gradient):
        return gradient * torch.ones(gradient.shape, device=gradient.device)


embed = nn.Embedding(20, 32, padding_idx=0, device=device)
model = nn.Transformer(32, 4, 1, 1, 64, batch_first=True).to(device)
head = nn.Linear(32, 20).to(device)
parameters = [*embed.parameters(), *model.parameters(), *head.parameters()]
optimizer = torch.optim.AdamW(parameters, foreach=True)
source = torch.tensor([[3, 4, 5, 6, 0, 0], [7, 8, 9, 10, 11, 12]], device=device)
causal = nn.Transformer.generate_square_subsequent_mask(6, device=device)


def logits():
    x = RoundThrough.apply(embed(source))
    return head(model(x, x, tgt_mask=causal, src_key_padding_mask=source == 0))


activities = [ProfilerActivity.CPU, ProfilerActivity.CUDA]
with profile(activities=activities) as trace, record_function("step"):
    loss = nn.functional.cross_entropy(logits().transpose(1, 2), source, ignore_index=0)
    loss.backward()
    optimizer.step()
print(len(trace.key_averages().table(row_limit=3)) > 0)

model.eval()
with torch.no_grad():
    guesses = logits().argmax(-1)
print(nn.functional.one_hot(guesses, 20).sum(), (guesses == source).float().mean().item())
