"""Preparing a tensor for a fit, and preparing new samples in the same way."""
