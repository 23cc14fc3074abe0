"""Fits the weights of the rule that selects a rank, from simulated tensors alone."""
