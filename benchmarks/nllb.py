"""The memory that a model of NLLB-600M's shape takes to import, translate and fine-tune.

Its weights are random and its vocabulary is synthetic, so its outputs mean nothing. They end after
a token or two. It writes about 7 GB to a temporary folder, and then deletes them.
"""

import argparse
import json
import random
import string
import tempfile
from pathlib import Path

from common import python, toushi

PIECES = 256_000
LANGUAGES = ["eng_Latn", "zho_Hans", "rus_Cyrl", "hau_Latn"]
LATIN_SHARE = 0.6
# The first letter of each other script, and how many of its letters are taken.
SCRIPTS = {"一": 4000, "а": 32, "ب": 19, "क": 36, "α": 24, "ก": 46, "ሀ": 70, "가": 1500, "ა": 33}
MISSING = "鱻龘"  # fine-tuning must add pieces for these, as it must for the real NLLB's gaps


def make_pieces(generator):
    alphabets = [[chr(ord(first) + n) for n in range(count)] for first, count in SCRIPTS.items()]
    letters = string.ascii_lowercase
    pieces = dict.fromkeys(["▁", *string.printable[:94], *(x for y in alphabets for x in y)])
    pieces |= dict.fromkeys(a + b for a in f"▁{letters}" for b in letters)
    while len(pieces) < PIECES - 3:
        alphabet = letters if generator.random() < LATIN_SHARE else generator.choice(alphabets)
        word = "".join(generator.choices(alphabet, k=generator.randint(4, 8)))
        pieces[generator.choice(["", "▁"]) + word] = None
    return [*pieces]


def save_model(folder, layers):
    """Write the files as the published model has them: a pickle in float32."""
    import torch
    import transformers
    from sentencepiece.sentencepiece_model_pb2 import ModelProto

    tokenizer = ModelProto()
    tokenizer.trainer_spec.model_type = tokenizer.trainer_spec.BPE
    for piece, kind in {"<unk>": "UNKNOWN", "<s>": "CONTROL", "</s>": "CONTROL"}.items():
        tokenizer.pieces.add(piece=piece, type=kind)
    for rank, piece in enumerate(make_pieces(random.Random(0))):
        tokenizer.pieces.add(piece=piece, score=-rank)
    config = transformers.M2M100Config(
        vocab_size=PIECES + 206, encoder_layers=layers, decoder_layers=layers
    )
    config.save_pretrained(folder)
    (folder / "sentencepiece.bpe.model").write_bytes(tokenizer.SerializeToString())
    codes = {code: number for number, code in enumerate(LANGUAGES, PIECES + 1)}
    (folder / "added_tokens.json").write_text(json.dumps(codes))

    with torch.device("meta"):
        model = transformers.M2M100ForConditionalGeneration(config)
    torch.manual_seed(0)
    weights = {}
    for name, x in model.named_parameters():
        is_gain = name.endswith("layer_norm.weight")
        weights[name] = (
            torch.ones(x.shape) if is_gain else torch.empty(x.shape).uniform_(-0.03, 0.03)
        )
    table = weights["model.shared.weight"]
    weights["model.decoder.layer_norm.bias"] = 100 * table[config.eos_token_id]  # so outputs end
    torch.save(dict.fromkeys(model.state_dict(), table) | weights, folder / "pytorch_model.bin")
    print(f"{sum(x.numel() for x in weights.values()):,} weights")


def write_pairs(path, count):
    generator = random.Random(count)
    words = ["open", "close", "the", "a", "file", "door", "my", "your", "red", "new"]
    characters = [*MISSING, *(chr(ord("一") + n) for n in range(20))]
    sources = [" ".join(generator.choices(words, k=5)) for _ in range(count)]
    lines = [f"{source}\t{''.join(generator.choices(characters, k=10))}\n" for source in sources]
    path.write_text("".join(lines), encoding="utf-8")
    return sources


def measure(folder, layers):
    def report(work, *arguments):
        print(f"{work}: {toushi(*arguments).peak_gb:.1f} GB", flush=True)

    model, start, train, valid = (folder / x for x in ("model", "start", "train.tsv", "valid.tsv"))
    # In a process of its own, since a child's peak starts at its parent's.
    print(python(__file__, "--layers", layers, "--only-save", model).output, end="", flush=True)
    write_pairs(train, 100)
    sources = write_pairs(valid, 2)
    report("Import", "import", model, "--languages", "en,zh", "--out", start)
    report("Translate", "predict", start, *sources)
    flags = ["--valid", valid, "--lora", 8, "--steps", 3, "--out", folder / "tuned"]
    report("Fine-tune", "train", "translate", train, "--init", start, *flags)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=12, help="of each side")
    parser.add_argument("--only-save", type=Path, help="write the model to this folder, and stop")
    options = parser.parse_args()
    if options.only_save:
        save_model(options.only_save, options.layers)
    else:
        with tempfile.TemporaryDirectory() as name:
            measure(Path(name), options.layers)
