"""The generated functions: kernels, primitives and the loops that call them."""
