"""The flags that apply besides the general ones. A name stands for one of `config/settings.py`."""

FLAGS = ("columns", "vocab_size", "max_length", "encoder_layers", "label_smoothing", "freeze")
