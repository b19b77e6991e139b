"""Eight steps from three lines of PyTorch to a FlashAttention kernel and its backward pass."""
