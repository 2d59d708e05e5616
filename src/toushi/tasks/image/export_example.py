"""In this folder: echo PICTURE | python example.py"""

import json
from pathlib import Path

import onnxruntime
from PIL import Image

from toushi.data.readers.pixels import square_pixels

learned = json.loads(Path("task.json").read_bytes())
framing = learned["framing"]
pixels = square_pixels(Image.open(input()), framing["size"], framing["exact"])  # (size, size, 3)
(logits,) = onnxruntime.InferenceSession("model.onnx").run(None, {"pixels": pixels[None]})
print(learned["classes"][logits[0].argmax()])
