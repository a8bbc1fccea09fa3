"""Results on disk, as Zarr stores that plain `xarray.open_zarr` reads. See docs/store.md."""
