"""Small random models, and what transformers itself makes of them."""

import torch
import transformers

from labs import kernels

VOCABULARY = 97


def tiny(family="Llama", device="cpu", dtype=torch.float32, **changes):
    sizes = {
        "vocab_size": VOCABULARY,
        "hidden_size": 48,
        "intermediate_size": 80,
        "num_hidden_layers": 2,
        "num_attention_heads": 6,
        "num_key_value_heads": 2,
        "head_dim": 16,
        "max_position_embeddings": 256,
        "bos_token_id": None,
        "eos_token_id": None,
    }
    config = getattr(transformers, f"{family}Config")(**sizes | changes)
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=dtype).eval()
    with torch.no_grad():  # biases start at 0 and norms at 1, which would hide a missing one
        for name, weight in model.named_parameters():
            weight.normal_(1 if "norm" in name else 0, 1.5 / config.hidden_size**0.5)
    return model.to(device)


def round_like_the_kernels(model, format):
    """The weights, and with fp8 each linear layer's input too."""

    def rounded(matrix):
        return kernels.quantize(matrix, format).dequantize()

    for layer in model.model.layers.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.weight.data = rounded(layer.weight.data)
            if format == "fp8":
                layer.register_forward_pre_hook(lambda _, inputs: rounded(inputs[0][0])[None])


def prompts_of(*lengths, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return [torch.randint(VOCABULARY, (n,), generator=generator).tolist() for n in lengths]


def stock(model, prompt, max_new_tokens):
    ids = torch.tensor([prompt], device=model.device)
    out = model.generate(
        ids, attention_mask=torch.ones_like(ids), max_new_tokens=max_new_tokens, do_sample=False
    )
    return out[0, len(prompt) :].tolist()


@torch.no_grad()
def shortfall(model, prompt, output):
    """How far any token's logit is below the best, by one forward pass. Greedy text has 0."""
    ids = torch.tensor([prompt + output[:-1]], device=model.device)
    logits = model(ids).logits[0, len(prompt) - 1 :].float()
    return (logits.amax(-1) - logits[range(len(output)), output]).max().item()
