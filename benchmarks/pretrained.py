"""Import the three real models, and compare them with transformers on real inputs."""

import tempfile
from pathlib import Path

import torch
import transformers
from common import parser
from pictures import unpack
from PIL import Image

import toushi

PROMPTS = ["The Transformer is a neural network that", "Once upon a time,", "我有一只猫"]


def gpt2(name, run, scratch):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    theirs = transformers.AutoModelForCausalLM.from_pretrained(name)
    for prompt in PROMPTS:
        ids = tokenizer(prompt, return_tensors="pt").input_ids
        written = theirs.generate(ids, max_new_tokens=50, do_sample=False)[0, ids.size(1) :]
        text = tokenizer.decode(written, skip_special_tokens=True).replace("\ufffd", "")
        print(
            "  same greedy text:", [text] == run.predict([prompt], temperature=0, max_new_tokens=50)
        )
        yield run.model(ids), theirs(ids).logits


def bert(name, run, scratch):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    theirs = transformers.AutoModel.from_pretrained(name)
    for prompt in PROMPTS:
        ids = tokenizer(prompt, return_tensors="pt").input_ids
        yield run.model(ids), theirs(ids).last_hidden_state


def vit(name, run, scratch):
    processor = transformers.ViTImageProcessorPil.from_pretrained(name)
    theirs = transformers.AutoModelForImageClassification.from_pretrained(name)
    for path in sorted(unpack(data / "images/cifar10-subset.tar.gz", scratch).glob("test/*/*"))[
        ::700
    ]:
        wanted = theirs(**processor(Image.open(path), return_tensors="pt")).logits
        yield run.model(run._task.opened([str(path)])), wanted


data = parser(__doc__).parse_args().data
MODELS = {
    "distilbert/distilgpt2": gpt2,
    "google-bert/bert-base-chinese": bert,
    "google/vit-base-patch16-224": vit,
}
for name, compare in MODELS.items():
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        run = toushi.import_model(name, out=Path(scratch, "run"))
        gap = max((a - b).abs().max() for a, b in compare(name, run, Path(scratch)))
    print(f"{name}: largest difference {gap:.1e}", flush=True)
