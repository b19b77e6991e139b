"""A ladder of CUDA C++ matmuls, with a sum and a transpose on the way."""
