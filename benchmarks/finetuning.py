"""Fine-tune t5-small on Multi30k with toushi, and with a plain transformers loop at several rates.

Each gets the same pairs and the same minutes. toushi's minutes also cover starting up, holding
pairs out and scoring them. The plain loop spends all of its minutes on steps.
"""

import gzip
import logging
import random
import tempfile
import time
from pathlib import Path

from common import parser, python, toushi

MODEL = "google-t5/t5-small"
PREFIX = "translate English to German: "
SPLITS = {"valid": "val", "test": "test_2016_flickr"}
BATCH_SIZE = 16
BEAM = 4


def read_multi30k(data, part, count):
    """Return pairs as they were published: cased, and not tokenised."""
    files = [data / f"multi30k/{part}.{language}.gz" for language in ("en", "de")]
    sides = [gzip.decompress(file.read_bytes()).decode().splitlines() for file in files]
    return [*zip(*sides, strict=True)][:count]


def load_in_transformers(name):
    import transformers

    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)
    return model, transformers.AutoTokenizer.from_pretrained(MODEL)


def train_plainly(pairs, rate, minutes, out):
    """AdamW on shuffled batches, with clipping and a rate that falls to zero, as in Trainer."""
    import torch

    torch.manual_seed(0)
    generator = random.Random(0)
    model, tokenizer = load_in_transformers(MODEL)
    model.train()
    optimizer = torch.optim.AdamW(model.parameters(), rate, weight_decay=0.0, fused=True)
    waiting = []
    began = time.monotonic()
    while (spent := (time.monotonic() - began) / (60 * minutes)) < 1:
        waiting = waiting or generator.sample(pairs, len(pairs))
        sources = [PREFIX + source for source, _ in waiting[:BATCH_SIZE]]
        targets = [target for _, target in waiting[:BATCH_SIZE]]
        del waiting[:BATCH_SIZE]
        batch = tokenizer(sources, text_target=targets, padding=True, return_tensors="pt")
        batch["labels"][batch["labels"] == tokenizer.pad_token_id] = -100
        model(**batch).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.param_groups[0]["lr"] = rate * (1 - spent)
        optimizer.step()
        optimizer.zero_grad()
    model.save_pretrained(out)


def translate_in_transformers(name, sources):
    model, tokenizer = load_in_transformers(name)
    outputs = []
    for start in range(0, len(sources), 25):
        texts = [PREFIX + source for source in sources[start : start + 25]]
        batch = tokenizer(texts, padding=True, return_tensors="pt")
        written = model.generate(**batch, num_beams=BEAM, max_new_tokens=128)
        outputs += tokenizer.batch_decode(written, skip_special_tokens=True)
    return outputs


def translate_in_toushi(run, sources):
    from toushi import load

    logging.getLogger("toushi").setLevel("ERROR")
    return load(run).predict(sources, beam=BEAM)


def print_row(name, outputs, references, finished=None):
    import sacrebleu

    bleu = sacrebleu.corpus_bleu(outputs, [references]).score
    chrf = sacrebleu.corpus_chrf(outputs, [references]).score
    cost = f"  {finished.seconds:4.0f} s  {finished.peak_gb:.2f} GB" if finished else ""
    print(f"{name:<24}BLEU {bleu:5.2f}  chrF {chrf:5.2f}{cost}", flush=True)


def compare(chosen, pairs, scratch):
    # All training comes first: a child's peak memory starts from that of this process.
    data = scratch / "train.tsv"
    rows = ("\t".join(" ".join(side.split()) for side in pair) for pair in pairs)
    data.write_text("\n".join(rows) + "\n", encoding="utf-8")
    start, tuned = scratch / "start", scratch / "tuned"
    budget = ["--minutes", chosen.minutes]
    toushi("import", MODEL, "--prefix", PREFIX, "--out", start)
    ours = toushi("train", "translate", data, "--init", start, *budget, "--out", tuned)
    print(ours.output)
    plain = {}
    for rate in chosen.rates:
        options = ["--pairs", chosen.pairs, "--rates", rate, "--plain-out", scratch / str(rate)]
        plain[rate] = python(__file__, chosen.data, *budget, *options)

    held_out = read_multi30k(chosen.data, SPLITS[chosen.split], chosen.sentences)
    held_out.sort(key=lambda pair: len(pair[0]))  # less padding for generate
    sources, references = map(list, zip(*held_out, strict=True))
    print(f"{len(pairs)} pairs, {chosen.minutes:g} minutes; {len(sources)} of {chosen.split}")
    print_row("untouched", translate_in_toushi(start, sources), references)
    print_row("toushi", translate_in_toushi(tuned, sources), references, ours)
    for rate, finished in plain.items():
        outputs = translate_in_transformers(scratch / str(rate), sources)
        print_row(f"plain loop at {rate:g}", outputs, references, finished)


arguments = parser(__doc__)
arguments.add_argument("--minutes", type=float, default=5)
arguments.add_argument("--split", choices=SPLITS, default="test", help="the one that is scored")
arguments.add_argument("--pairs", type=int, default=5000)
arguments.add_argument("--sentences", type=int, help="score only so many")
arguments.add_argument("--rates", type=float, nargs="+", default=[3e-4, 1e-3, 3e-3])
arguments.add_argument("--plain-out", type=Path, help="only run one plain loop, and save it here")
chosen = arguments.parse_args()
pairs = read_multi30k(chosen.data, "train", chosen.pairs)
if chosen.plain_out:
    train_plainly(pairs, chosen.rates[0], chosen.minutes, chosen.plain_out)
else:
    with tempfile.TemporaryDirectory() as scratch:
        compare(chosen, pairs, Path(scratch))
