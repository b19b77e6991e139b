"""A word-level LSTM with truncated backpropagation, and a GRU over packed sentences."""

import math

import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class LanguageModel(nn.Module):
    def __init__(self, words, width):
        super().__init__()
        self.encoder = nn.Embedding(words, width)
        self.rnn = nn.LSTM(width, width, num_layers=2, dropout=0.2)
        self.decoder = nn.Linear(width, words)

    def forward(self, ids, state):
        output, state = self.rnn(self.encoder(ids), state)
        return self.decoder(output).flatten(0, 1), state


model = LanguageModel(50, 24).to(device)
corpus = torch.randint(50, (31, 4)).to(device)
weight = next(model.parameters())
state = (weight.new_zeros(2, 4, 24), weight.new_zeros(2, 4, 24))
for start in range(0, 30, 10):
    state = tuple(each.detach() for each in state)
    model.zero_grad()
    logits, state = model(corpus[start : start + 10], state)
    loss = nn.functional.cross_entropy(logits, corpus[start + 1 : start + 11].view(-1))
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 0.25)
    for parameter in model.parameters():
        parameter.data.add_(parameter.grad, alpha=-1.0)
    print(f"perplexity {math.exp(loss.item()):.1f}")

gru = nn.GRU(24, 16, batch_first=True, bidirectional=True).to(device)
cell = nn.LSTMCell(32, 8).to(device)
sentences = model.encoder(corpus[:7].t())
packed = pack_padded_sequence(sentences, [3, 7, 2, 5], batch_first=True, enforce_sorted=False)
padded, lengths = pad_packed_sequence(gru(packed)[0], batch_first=True)
memory = None
for token in padded.unbind(1):
    memory = cell(token, memory)
memory[0].square().mean().backward()
print(padded.device, lengths.device, lengths.tolist())
