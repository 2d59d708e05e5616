"""Say why a Transformer is not learning: probes of any model, and rules over a run."""
