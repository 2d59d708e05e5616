"""Beam 4 over the Tatoeba test set: toushi against Hugging Face's `generate` and CTranslate2.

CTranslate2 runs the run's own exported weights. Marian cannot hold them (it has neither pre-norm
nor rotary positions), so it gets the same shape with random weights, and each batch is stopped at
the length of toushi's longest output for it: the fewest steps in which it could write the same.
"""

import tempfile
import time
from pathlib import Path

import ctranslate2
import sacrebleu
import sentencepiece
import torch
from common import parser, read_pairs
from peers import marian

import toushi
from toushi.cli.process import prepare_process
from toushi.data.sampling import chunks
from toushi.data.sequences import pad
from toushi.storage import RunFolder

BATCH = 128

arguments = parser(__doc__)
arguments.add_argument("run", type=Path)
chosen = arguments.parse_args()
prepare_process()
sources, references = read_pairs(chosen.data / "tatoeba/test.tsv")
run = toushi.load(chosen.run, device="cpu")
config, task, _ = RunFolder(chosen.run).open()
pieces = sentencepiece.SentencePieceProcessor(model_file=str(chosen.run / "tokenizer.model"))


def exported(quantization):
    with tempfile.TemporaryDirectory() as folder:
        run.export(folder, quantization=quantization)
        engine = ctranslate2.Translator(folder, intra_threads=torch.get_num_threads())

    def translate(beam=4):
        tokens = pieces.encode(sources, out_type=str)
        results = engine.translate_batch(tokens, beam_size=beam, max_batch_size=BATCH)
        return [pieces.decode(result.hypotheses[0]) for result in results]

    return translate


peer = marian(config.architecture, *map(len, task.vocabularies())).eval()
encoded = zip(pieces.encode(sources), pieces.encode(run.predict(sources)), strict=True)
by_length = sorted(encoded, key=lambda pair: len(pair[0]))


def generate():
    for batch in chunks(by_length, BATCH):
        ids = pad([[*source, 3] for source, _ in batch])
        steps = max(len(output) + 1 for _, output in batch)
        peer.generate(
            ids, attention_mask=ids != 0, num_beams=4, min_new_tokens=steps, max_new_tokens=steps
        )


engines = {
    "toushi": lambda: run.predict(sources),
    "CTranslate2 float32": exported("float32"),
    "CTranslate2 int8": exported("int8"),
    "generate": generate,
}
times, outputs = {name: [] for name in engines}, {}
for _ in range(3):  # in turn, so that a noisy moment meets them all
    for name, translate in engines.items():
        began = time.perf_counter()
        outputs[name] = translate()
        times[name].append(time.perf_counter() - began)
for name, spent in times.items():
    bleu = (
        f"BLEU {sacrebleu.corpus_bleu(outputs[name], [references]).score:.2f}"
        if outputs[name]
        else ""
    )
    print(
        f"{name:<22}{min(spent):6.2f} s  {min(spent) / min(times['toushi']):.2f} x our time  {bleu}"
    )
same = sum(map(str.__eq__, run.predict(sources, beam=1), engines["CTranslate2 float32"](beam=1)))
print(f"Greedy outputs equal to CTranslate2's: {same} of {len(sources)}")
