"""Multilinear algebra on stacks of tensors, and the contractions that touch a user's tensor.

A stack has the batch as its first axis. Loadings are stacks of shape (batch, rank, length): one
row for each component, which keeps the long axis contiguous.
"""
