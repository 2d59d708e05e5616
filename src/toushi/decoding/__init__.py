"""Turn a model's scores for the next token into whole outputs."""
