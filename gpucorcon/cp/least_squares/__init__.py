"""One mode's loadings by least squares, given those of the others."""
