"""Maps as numbers: GeoTIFF, ESRI ASCII grids, NetCDF, Zarr and `xarray.DataArray`s."""
