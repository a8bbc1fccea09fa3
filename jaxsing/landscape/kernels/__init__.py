"""Gaussian averages of two units, for any activations. `table` chooses among the ways."""
