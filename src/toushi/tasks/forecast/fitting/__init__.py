"""What a forecaster learns from its training rows: sizes, seasons, ridge regression, weights."""
