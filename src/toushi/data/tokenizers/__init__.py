"""From text to ids and back: our own tokenizer, and those of pretrained models."""
