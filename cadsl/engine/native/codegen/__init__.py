"""Writing LLVM functions, loading them and calling them."""
