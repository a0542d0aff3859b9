"""Sweeps: many runs planned, scheduled on Dask and kept in a Zarr store."""
