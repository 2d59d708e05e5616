"""Running text in, a model that continues it out."""
