"""Ten steps from a first Triton kernel to one that keeps up with cuBLAS."""
