"""Inspect a Python script that was written for a GPU or a TPU.

runner, child    the two ends of the process that runs it
execution        runs it once, and `torchrun` on several ranks
frameworks       starts a watcher as each framework is imported:
                 `pytorch/`, `triton_launches`, `pallas_calls` and `cupy_kernels`
"""
