"""Import t5-small and flan-t5-small, and compare their outputs and speed with transformers'."""

import gzip
import logging
import tempfile
import time
from pathlib import Path

import torch
import transformers
from common import parser

import toushi

MODELS = ["google-t5/t5-small", "google/flan-t5-small"]
PARTS = ["logits", "text", "speed"]
PREFIX = "translate English to German: "


def make_batches(tokenizer, sources, size):
    for start in range(0, len(sources), size):
        texts = [PREFIX + source for source in sources[start : start + size]]
        yield tokenizer(texts, padding=True, return_tensors="pt")


def generate(model, tokenizer, batch, **options):
    """An output that never ends is cut where toushi cuts it."""
    limits = (3 * batch.attention_mask.sum(1) + 10).tolist()
    written = model.generate(**batch, max_new_tokens=max(limits), **options)
    rows = [row[: 1 + limit] for row, limit in zip(written, limits, strict=True)]
    return [tokenizer.decode(row, skip_special_tokens=True).strip() for row in rows]


def compare_logits(run, model, tokenizer, sources, references):
    gap = 0.0
    for start in range(0, len(sources), 25):
        (batch,) = make_batches(tokenizer, sources[start : start + 25], 25)
        labels = tokenizer(references[start : start + 25], padding=True, return_tensors="pt")
        target = model.prepare_decoder_input_ids_from_labels(labels.input_ids)
        logits = model(**batch, decoder_input_ids=target).logits
        gap = max(gap, (run.model(batch.input_ids, target) - logits).abs().max().item())
    print(f"  logits within {gap:.1e}")


def compare_text(run, model, tokenizer, sources):
    texts = []
    for batch in make_batches(tokenizer, sources, 25):
        texts += generate(model, tokenizer, batch)
    ours = run.predict(sources, beam=1, raw=True)
    different = [pair for pair in zip(ours, texts, strict=True) if pair[0] != pair[1]]
    print(f"  {len(sources) - len(different)} of {len(sources)} greedy translations are the same")
    for pair in different:
        print("    toushi:       {}\n    transformers: {}".format(*pair))


def compare_speed(run, model, tokenizer, sources, sizes, clock):
    run.predict(sources[:2], beam=4, raw=True)
    began = clock()
    ours = run.predict(sources, beam=4, raw=True)
    seconds = clock() - began
    print(f"  beam 4, toushi: {seconds:.1f} s")
    for size in sizes:
        began = clock()
        texts = []
        for batch in make_batches(tokenizer, sources, size):
            texts += generate(model, tokenizer, batch, num_beams=4, early_stopping=True)
        theirs = clock() - began
        print(
            f"  beam 4, generate in batches of {size}: {theirs:.1f} s; toushi takes "
            f"{seconds / theirs:.2f} of that; {sum(map(str.__eq__, ours, texts))} are the same"
        )


arguments = parser(__doc__)
arguments.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
arguments.add_argument("--models", nargs="+", default=MODELS)
arguments.add_argument("--sentences", type=int, default=200)
arguments.add_argument("--batch-sizes", type=int, nargs="+", default=[25, 50], help="of generate")
arguments.add_argument("--cpu-time", action="store_true", help="for a busy machine")
chosen = arguments.parse_args()
logging.getLogger("toushi").setLevel("ERROR")
files = [chosen.data / f"multi30k/val.{language}.gz" for language in ("en", "de")]
sides = [gzip.decompress(file.read_bytes()).decode().splitlines() for file in files]
pairs = [*zip(*sides, strict=True)][: chosen.sentences]
for name in chosen.models:
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    # Sorted, so that generate's batches have little padding, and end at about the same step.
    pairs.sort(key=lambda pair: len(tokenizer.tokenize(pair[0])))
    sources, references = map(list, zip(*pairs, strict=True))
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        run = toushi.import_model(name, out=Path(scratch, "run"), prefix=PREFIX, device="cpu")
        print(f"{name}, {len(sources)} sentences, threads {torch.get_num_threads()}")
        if "logits" in chosen.only:
            compare_logits(run, model, tokenizer, sources, references)
        if "text" in chosen.only:
            compare_text(run, model, tokenizer, sources)
        if "speed" in chosen.only:
            clock = time.process_time if chosen.cpu_time else time.perf_counter
            compare_speed(run, model, tokenizer, sources, chosen.batch_sizes, clock)
