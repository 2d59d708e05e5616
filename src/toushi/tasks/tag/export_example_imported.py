"""In this folder: echo WORDS | python example.py

Each word gets the likeliest tag of its first piece. To batch sentences, pad them with 0.
"""

import json
from pathlib import Path

import onnxruntime
import tokenizers

tags = json.loads(Path("task.json").read_bytes())["tags"]
words = input().split()
pieces = tokenizers.Tokenizer.from_file("tokenizer.json").encode(words, is_pretokenized=True)
(logits,) = onnxruntime.InferenceSession("model.onnx").run(None, {"ids": [pieces.ids]})
print(*(tags[logits[0, pieces.word_ids.index(n)].argmax()] for n in range(len(words))))
