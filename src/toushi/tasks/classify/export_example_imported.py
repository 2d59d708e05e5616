"""In this folder: echo TEXT | python example.py

To batch texts, pad them with 0.
"""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import tokenizers

learned = json.loads(Path("task.json").read_bytes())
tokenizer = tokenizers.Tokenizer.from_file("tokenizer.json")
tokenizer.enable_truncation(learned["max_length"] + 2)  # with [CLS] and [SEP]
ids = tokenizer.encode(input()).ids
((logits,),) = onnxruntime.InferenceSession("model.onnx").run(None, {"ids": [ids]})
confidence = 1 / np.exp((logits - logits.max()) / learned["temperature"]).sum()
print(learned["labels"][logits.argmax()], f"{confidence:.3f}", sep="\t")
