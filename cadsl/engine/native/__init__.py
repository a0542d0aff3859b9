"""Rules compiled to SIMD machine code for the host. See `docs/how-it-works/engine.md`."""
