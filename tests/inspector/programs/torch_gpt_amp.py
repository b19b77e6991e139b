"""A few steps of a small GPT in mixed precision, and then some sampling."""

import time

import torch
from torch import nn
from torch.nn import functional as F

VOCABULARY, WIDTH, HEADS, CONTEXT = 96, 64, 4, 32


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm1 = nn.LayerNorm(WIDTH)
        self.norm2 = nn.RMSNorm(WIDTH)
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
        self.out = nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(
            nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH), nn.Dropout(0.1)
        )

    def forward(self, x):
        batch, length, _ = x.shape
        parts = self.qkv(self.norm1(x)).split(WIDTH, dim=2)
        q, k, v = (t.view(batch, length, HEADS, -1).transpose(1, 2) for t in parts)
        y = F.scaled_dot_product_attention(q, k, v, dropout_p=0.1 * self.training, is_causal=True)
        x = x + self.out(y.transpose(1, 2).contiguous().view_as(x))
        return x + self.mlp(self.norm2(x))


class GPT(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens = nn.Embedding(VOCABULARY, WIDTH)
        self.positions = nn.Embedding(CONTEXT, WIDTH)
        self.blocks = nn.Sequential(Block(), Block())
        self.head = nn.Linear(WIDTH, VOCABULARY, bias=False)
        self.head.weight = self.tokens.weight
        nn.init.normal_(self.tokens.weight, std=0.02)

    def forward(self, ids):
        at = torch.arange(ids.size(1), device=ids.device)
        return self.head(self.blocks(self.tokens(ids) + self.positions(at)))

    @torch.inference_mode()
    def generate(self, ids, count):
        for _ in range(count):
            logits = self(ids[:, -CONTEXT:])[:, -1]
            best, _ = torch.topk(logits, 5)
            logits[logits < best[:, [-1]]] = -float("inf")
            ids = torch.cat((ids, torch.multinomial(logits.softmax(-1), 1)), dim=1)
        return ids


assert torch.cuda.is_available()
torch.manual_seed(0)
torch.cuda.manual_seed(0)
torch.backends.cuda.matmul.allow_tf32 = True
torch.backends.cudnn.benchmark = True
dtype = torch.bfloat16 if torch.cuda.is_bf16_supported() else torch.float16
model = torch.compile(GPT().cuda())
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3, fused=True)
scaler = torch.amp.GradScaler("cuda")
text = torch.randint(VOCABULARY, (1000,))

for step in range(3):
    began = time.time()
    starts = torch.randint(len(text) - CONTEXT - 1, (4,))
    batch = torch.stack([text[i : i + CONTEXT + 1] for i in starts]).pin_memory()
    batch = batch.to("cuda", non_blocking=True)
    with torch.autocast(device_type="cuda", dtype=dtype):
        logits = model(batch[:, :-1])
        loss = F.cross_entropy(logits.view(-1, VOCABULARY), batch[:, 1:].reshape(-1))
    scaler.scale(loss).backward()
    scaler.unscale_(optimizer)
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    scaler.step(optimizer)
    scaler.update()
    optimizer.zero_grad(set_to_none=True)
    torch.cuda.synchronize()
    print(f"step {step}: {loss.item():.3f} {logits.dtype} {loss.dtype} {time.time() - began:.2f} s")

model.eval()
print(model.generate(torch.zeros((1, 1), dtype=torch.long, device="cuda"), 4))
print(f"{torch.cuda.max_memory_allocated() / 2**20:.1f} MiB")
