"""Train a Marian model on Tatoeba with transformers, import it, and compare the two."""

import sys
import time
from pathlib import Path

import torch
from common import parser, read_pairs

import toushi

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from marians import new_marian

SIZES = {"d_model": 128, "max_position_embeddings": 128, "dropout": 0.0, "init_std": 0.05}
SIZES |= {"encoder_ffn_dim": 256, "decoder_ffn_dim": 256}


def train(folder, pairs, seconds):
    model, tokenizer = new_marian(folder, pairs, 4000, **SIZES)
    pairs = sorted(pairs, key=lambda pair: len(pair[1]))
    batches = []
    for start in range(0, len(pairs), 64):
        sources, targets = map(list, zip(*pairs[start : start + 64], strict=True))
        batch = tokenizer(sources, text_target=targets, padding=True, return_tensors="pt")
        batch["labels"][batch["labels"] == tokenizer.pad_token_id] = -100
        batches.append(batch)
    optimizer, began = torch.optim.AdamW(model.parameters(), fused=True), time.monotonic()
    while (spent := (time.monotonic() - began) / seconds) < 1:
        optimizer.param_groups[0]["lr"] = 0.001 * min(10 * spent, 1 - spent)
        model(**batches[torch.randint(len(batches), ())]).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    model.save_pretrained(folder)
    return model.eval(), tokenizer


arguments = parser(__doc__)
arguments.add_argument("out", type=Path, help="a new folder for the model and its runs")
arguments.add_argument("--seconds", type=float, default=180)
chosen = arguments.parse_args()
chosen.out.mkdir()
torch.manual_seed(0)
pairs = [*zip(*read_pairs(chosen.data / "tatoeba/train.tsv"), strict=True)]
model, tokenizer = train(chosen.out / "marian", pairs, chosen.seconds)
run = toushi.import_model(chosen.out / "marian", out=chosen.out / "run", device="cpu")

sources, _ = read_pairs(test := chosen.data / "tatoeba/test.tsv")
given = tokenizer(sources := sources[::5], padding=True, return_tensors="pt")
banned = [[tokenizer.pad_token_id]]
written = model.generate(**given, max_new_tokens=40, num_beams=1, bad_words_ids=banned)
with torch.no_grad():
    logits = model(**given, decoder_input_ids=written).logits
    gap = (run.model(given.input_ids, written) - logits).abs().max() / logits.abs().max()
theirs = tokenizer.batch_decode(written, skip_special_tokens=True)
same = sum(map(str.__eq__, theirs, run.predict(sources, beam=1, raw=True)))
print(f"logits within {gap:.1e}; {same} of {len(sources)} greedy translations are the same")
for raw in (True, False):
    print(f"raw={raw}:", run.evaluate(test, raw=raw)["metrics"])
