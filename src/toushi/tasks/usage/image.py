"""In this folder: echo PICTURE | python example.py"""

import json
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image, ImageOps

learned = json.loads(Path("task.json").read_bytes())
size = learned["framing"]["size"]
image = ImageOps.exif_transpose(Image.open(input())).convert("RGB")
pixels = np.array(image.resize((size, size), Image.Resampling.BILINEAR))  # (size, size, 3) bytes
(logits,) = onnxruntime.InferenceSession("model.onnx").run(None, {"pixels": pixels[None]})
print(learned["classes"][logits[0].argmax()])
