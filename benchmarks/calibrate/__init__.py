"""Fits the weights of the rule that selects a rank, on simulated and real tensors together."""
