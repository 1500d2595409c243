"""Any file as calibrated RGB; grids and tiles; regions in and out."""
