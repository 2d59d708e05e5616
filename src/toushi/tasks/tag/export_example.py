"""In this folder: echo WORDS | python example.py

Each word gets its likeliest tag. To batch sentences, pad them with rows of 0.
"""

import json
from pathlib import Path

import onnxruntime

from toushi.tasks.tag.word_features import WordFeatures

learned = json.loads(Path("task.json").read_bytes())
ids, _ = WordFeatures(learned["clues"]).encode_words(input().split())
(logits,) = onnxruntime.InferenceSession("model.onnx").run(None, {"ids": [ids.tolist()]})
print(*(learned["tags"][best] for best in logits[0].argmax(-1)))
