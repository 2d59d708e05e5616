"""Beam 4 over the Tatoeba test set: toushi against Hugging Face's `generate` and CTranslate2.

CTranslate2 runs the run's own exported weights. Marian cannot hold them (it has neither pre-norm
nor rotary positions), so it computes with random weights of the same shape, and its scores are then
swapped for the real model's, worked out beforehand. So `generate` does the real search.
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
from toushi.runs.folder import RunFolder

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


peer = marian(config.architecture, *map(len, task.vocabularies()[:2])).eval()
encoded = [[*ids, 3] for ids in pieces.encode(sources)]
by_length = sorted(range(len(sources)), key=lambda index: len(encoded[index]))
real_scores = {}


def generate():
    outputs = {}
    for rows in chunks(by_length, BATCH):
        ids = pad([encoded[row] for row in rows])

        def swap(written, scores, ids=ids, first=rows[0]):
            key = first, written.size(1)
            if key not in real_scores:  # only in the first round, which is not the fastest
                logits = run.model(ids.repeat_interleave(4, 0), written)[:, -1]
                real_scores[key] = logits.log_softmax(-1)
            return real_scores[key]

        search = {
            "num_beams": 4,
            "max_new_tokens": 2 * ids.size(1) + 10,
            "logits_processor": [swap],
        }
        written = peer.generate(ids, attention_mask=ids != 0, **search)
        outputs.update(
            zip(rows, map(task.preprocessor.vocabulary.decode, written.tolist()), strict=True)
        )
    return [outputs[row] for row in range(len(sources))]


engines = {
    "toushi": lambda: run.predict(sources, raw=True),
    "CTranslate2 float32": exported("float32"),
    "CTranslate2 int8": exported("int8"),
    "generate": generate,
}
times, outputs = {name: [] for name in engines}, {}
for _ in range(8):  # in turn, so that a noisy moment meets them all
    for name, translate in engines.items():
        began = time.perf_counter()
        outputs[name] = translate()
        times[name].append(time.perf_counter() - began)
for name, spent in times.items():
    bleu = sacrebleu.corpus_bleu(outputs[name], [references]).score
    ratio = min(spent) / min(times["toushi"])
    print(f"{name:<22}{min(spent):6.2f} s  {ratio:.2f} x our time  BLEU {bleu:.2f}")
same = sum(
    map(str.__eq__, run.predict(sources, beam=1, raw=True), engines["CTranslate2 float32"](beam=1))
)
print(f"Greedy outputs equal to CTranslate2's: {same} of {len(sources)}")
