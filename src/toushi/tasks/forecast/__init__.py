"""A table of measurements in, a forecaster out."""

from typing import Literal

from toushi.config.options import Option

FLAGS = (
    *("columns", "encoder_layers"),
    Option("horizon", int, "Rows to forecast.", range=(1, 4096), fixed=True),
    Option("context", int, "Past rows to read.", range=(2, 4096), fixed=True, saves_memory=True),
    Option("targets", str, "The columns to forecast, as in a,b; the rest inform them.", fixed=True),
    Option("quantiles", str, "Prediction bands, as in 0.1,0.9.", fixed=True),
    Option("seasons", bool, "Embeddings for the hour, weekday and month.", True, fixed=True),
    Option("series", str, "The column that names the series in a long table, or none.", fixed=True),
    Option("time_column", str, "The column of times, or none."),
    Option("time_format", str, "How the times are written, in the codes of Python's strftime."),
    Option("decimal", Literal[".", ","], "The decimal mark."),
)
