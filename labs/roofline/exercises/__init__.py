"""Two ceilings, and what they say about kernels, training and decoding."""
