"""Array namespaces, contraction, batched linear algebra and kernels. Only this layer names CuPy."""
