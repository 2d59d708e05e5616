"""In this folder: echo TEXT | python example.py

To batch texts, pad them with rows of 0.
"""

import json
from pathlib import Path

import numpy as np
import onnxruntime

from toushi.tasks.classify.grams import Grams, words_of

learned = json.loads(Path("task.json").read_bytes())
ids = Grams(learned["grams"]).ids(words_of(input(), learned["max_length"])).tolist()
((logits,),) = onnxruntime.InferenceSession("model.onnx").run(None, {"ids": [ids]})
confidence = 1 / np.exp((logits - logits.max()) / learned["temperature"]).sum()
print(learned["labels"][logits.argmax()], f"{confidence:.3f}", sep="\t")
