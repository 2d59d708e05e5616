"""In this folder: echo WORDS | python example.py

Each word gets its likeliest tag. To batch sentences, pad them with rows of 0.
"""

import json
from pathlib import Path

import onnxruntime

from toushi.tasks.tag.word_features import word_features

learned = json.loads(Path("task.json").read_bytes())
numbers = {feature: number for number, feature in enumerate(learned["clues"], 2)}  # 1 is unknown
ids = [[numbers.get(feature, 1) for feature in word_features(word)] for word in input().split()]
(logits,) = onnxruntime.InferenceSession("model.onnx").run(None, {"ids": [ids]})
print(*(learned["tags"][best] for best in logits[0].argmax(-1)))
