"""A table of measurements in, a forecaster out."""
