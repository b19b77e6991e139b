from torch import Tensor, nn


def gradients(model: nn.Module, batch: Tensor, target: Tensor, microbatches: int) -> None:
    """Leave in `model` the gradient of the whole batch's mean loss, a microbatch at a time."""
    pieces = batch.tensor_split(microbatches), target.tensor_split(microbatches)
    for x, wanted in zip(*pieces, strict=True):
        loss = nn.functional.mse_loss(model(x), wanted)
        (loss * len(x) / len(batch)).backward()
