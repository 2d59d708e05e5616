"""In this folder: echo WORDS | python example.py

Each word gets its likeliest tag. To batch sentences, pad them with rows of 0.
"""

import json
from pathlib import Path

import onnxruntime

from toushi.tasks.tag.word_features import clues

learned = json.loads(Path("task.json").read_bytes())
numbers = {clue: number for number, clue in enumerate(learned["clues"], 2)}  # 1 is unknown
ids = [[numbers.get(clue, 1) for clue in clues(word)] for word in input().split()]
(logits,) = onnxruntime.InferenceSession("model.onnx").run(None, {"ids": [ids]})
print(*(learned["tags"][best] for best in logits[0].argmax(-1)))
