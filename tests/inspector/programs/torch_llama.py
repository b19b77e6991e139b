"""A tiny Llama from transformers: one training step in bf16, and greedy decoding."""

import torch
from transformers import LlamaConfig, LlamaForCausalLM

config = LlamaConfig(
    vocab_size=128,
    hidden_size=64,
    intermediate_size=128,
    num_hidden_layers=2,
    num_attention_heads=4,
    num_key_value_heads=2,
)
model = LlamaForCausalLM(config).to("cuda", torch.bfloat16)
ids = torch.randint(128, (2, 16)).cuda()
model(input_ids=ids, labels=ids).loss.backward()
torch.optim.AdamW(model.parameters()).step()
print(model.device, model.generate(ids[:1], max_new_tokens=3, min_new_tokens=3).shape)
