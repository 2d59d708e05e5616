"""Tagged words in, a tagger out."""
