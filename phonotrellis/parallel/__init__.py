"""Sharing work among threads or Dask workers, and spilling its results to disk."""
