"""Beam 4 on the Tatoeba test set, whole and one sentence at a time, against other engines.

CTranslate2 runs the run's own exported weights. Hugging Face's Marian cannot hold them (it has
neither pre-norm nor rotary positions), so it computes with random weights of the same shape, and
its scores are then swapped for the real model's, worked out beforehand. So `generate` does the real
search.
"""

import logging
import math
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
PEER = "CTranslate2 float32"
SENTENCES_A_TURN = 10

arguments = parser(__doc__)
arguments.add_argument("run", type=Path)
arguments.add_argument("--rounds", type=int, default=8, help="the best counts; give at least 2")
arguments.add_argument("--sentences", type=int, default=200, help="to translate one at a time")
arguments.add_argument("--cpu-time", action="store_true", help="for one thread on a busy machine")
arguments.add_argument("--short", action="store_true", help="leave out `generate`")
chosen = arguments.parse_args()
prepare_process()
logging.getLogger("toushi").setLevel("ERROR")
clock = time.process_time if chosen.cpu_time else time.perf_counter
sources, references = read_pairs(chosen.data / "tatoeba/test.tsv")
run = toushi.load(chosen.run, device="cpu")
config, task, _ = RunFolder(chosen.run).open()
pieces = sentencepiece.SentencePieceProcessor(model_file=str(chosen.run / "tokenizer.model"))


def exported(quantization):
    with tempfile.TemporaryDirectory() as folder:
        run.export(folder, quantization=quantization)
        engine = ctranslate2.Translator(folder, intra_threads=torch.get_num_threads())

    def translate(texts, beam=4):
        tokens = [pieces.encode(text, out_type=str) for text in texts]  # a list would start threads
        results = engine.translate_batch(tokens, beam_size=beam, max_batch_size=BATCH)
        return [pieces.decode(result.hypotheses[0]) for result in results]

    return translate


peer = marian(config.architecture, *map(len, task.vocabularies()[:2])).eval()
encoded = [[*ids, 3] for ids in pieces.encode(sources)]
by_length = sorted(range(len(sources)), key=lambda index: len(encoded[index]))
real_scores = {}


def generate(_):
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


def time_engines(engines, turns):
    """Return each engine's total time and its outputs. A turn is a list of calls' inputs."""
    times = {name: [math.inf] * len(turns) for name in engines}
    for _ in range(chosen.rounds):
        outputs = {name: [] for name in engines}
        for number, calls in enumerate(turns):
            for name, translate in engines.items():  # in turn, so that noise meets them all
                began = clock()
                for texts in calls:
                    outputs[name] += translate(texts)
                times[name][number] = min(times[name][number], clock() - began)
    return {name: sum(spent) for name, spent in times.items()}, outputs


float32 = exported("float32")
engines = {
    "toushi": lambda texts: run.predict(texts, raw=True),
    PEER: float32,
    "CTranslate2 int8": exported("int8"),
}
if not chosen.short:
    engines["generate"] = generate
times, outputs = time_engines(engines, [[sources]])
print(f"All {len(sources):,} sentences, with --raw:")
for name, seconds in times.items():
    bleu = sacrebleu.corpus_bleu(outputs[name], [references]).score
    print(f"  {name:<22}{seconds:6.2f} s   {seconds / times[PEER]:.2f} x {PEER}  BLEU {bleu:.2f}")

singles = [[source] for source in sources[: chosen.sentences]]
engines = {
    "toushi, a predictor": run.predictor(),
    "toushi, run.predict": run.predict,
    PEER: float32,
}
times, _ = time_engines(engines, [*chunks(singles, SENTENCES_A_TURN)])
print("One sentence at a time, with toushi's pipeline:")
for name, seconds in times.items():
    milliseconds = 1000 * seconds / len(singles)
    print(f"  {name:<22}{milliseconds:6.2f} ms  {seconds / times[PEER]:.2f} x {PEER}")

same = sum(map(str.__eq__, run.predict(sources, beam=1, raw=True), float32(sources, beam=1)))
print(f"Greedy outputs equal to CTranslate2's: {same} of {len(sources)}")
