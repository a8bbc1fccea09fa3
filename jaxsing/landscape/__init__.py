"""Averages over Gaussian inputs: the kernel, the loss and its derivatives."""
