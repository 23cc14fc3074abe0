"""Tests of the CUDA kernels, and what lets them and the CuPy path run without a GPU."""
