"""Learn the manuals' corrections with a run of software/: one at a time, 20 at once, or all."""

import json
import shutil
import tempfile
import time
from pathlib import Path
from statistics import fmean

import common
import numpy as np
import sacrebleu

import toushi
from toushi.cli.process import keep_freed_memory

TUNING_SEGMENTS = 1011
FEW = 20


def score(outputs, references):
    bleu = sacrebleu.corpus_bleu(outputs, [references], tokenize="zh", force=True).score
    return f"BLEU {bleu:.2f}, chrF {sacrebleu.corpus_chrf(outputs, [references]).score:.2f}"


def score_other_text(predictor):
    return score([x.output for x in predictor.predict_batch(other_sources)], other_targets)


def with_exact_matches(drafts):
    """A source that was confirmed before gets its last confirmed translation."""
    confirmed = {}
    for (source, target), draft in zip(pairs, drafts, strict=True):
        yield confirmed.get(source, draft)
        confirmed[source] = target


def report_drafts(name, drafts):
    print(f"{name}:", score([*with_exact_matches(drafts)][-scored:], targets[-scored:]), flush=True)


def work_in_order():
    """The learner takes steps in the time that the drafts leave, and has a set time in all."""
    predictor = run.predictor()
    report_drafts("no learning", [x.output for x in predictor.predict_batch(sources)])
    began = time.monotonic()
    learner = run.learner()
    drafts = []
    steps = 0
    for source, target in pairs:
        drafts += predictor.predict_batch([source])
        learner.add([(source, target)])
        earlier_steps = steps
        while time.monotonic() < began + chosen.seconds * len(drafts) and learner.step():
            steps += 1
        if steps > earlier_steps:
            predictor = learner.snapshot(predictor)
    seconds = (time.monotonic() - began) / len(pairs)
    print(f"a segment took {seconds:.3f} s, with its draft and {steps / len(pairs):.2f} steps")
    report_drafts("learning", [x.output for x in drafts])
    print("other text afterwards:", score_other_text(predictor))
    new = [n for n in range(len(pairs))[-scored:] if sources.index(sources[n]) == n]
    confidences = [drafts[n].confidence for n in new]
    chrfs = [sacrebleu.sentence_chrf(drafts[n].output, [targets[n]]).score / 100 for n in new]
    print(
        f"new sources: mean confidence {fmean(confidences):.2f}, mean chrF {fmean(chrfs):.2f}, "
        f"correlation {np.corrcoef(confidences, chrfs)[0, 1]:.2f}"
    )


def learn_a_few(folder):
    """These are the first segments whose draft is wrong. The time is the whole command's."""
    first = dict(pairs[: 5 * FEW])
    drafts = zip(first.items(), run.predictor().predict_batch([*first]), strict=True)
    wrong = [pair for pair, draft in drafts if draft.output != pair[1]][:FEW]
    (data := folder / "few.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in wrong), "utf-8")
    gone = shutil.copytree(run.path, folder / "gone", ignore=shutil.ignore_patterns("step-*"))
    config = json.loads((gone / "config.json").read_bytes())
    missing = {"data": [str(folder / "no.tsv")], "valid": [str(folder / "no.valid.tsv")]}
    (gone / "config.json").write_text(json.dumps(config | missing))
    for name, path in {"there": run.path, "gone": gone}.items():
        seconds = common.toushi("learn", path, data, "--out", folder / f"few-{name}").seconds
        predictor = toushi.load(folder / f"few-{name}").predictor()
        exact = sum(predictor.predict_batch([a])[0].output == b for a, b in wrong)
        print(f"training files {name}: {exact} of {FEW} exact, in {seconds:.1f} s;", end=" ")
        print("other text:", score_other_text(predictor), flush=True)


def catch_up():
    """As after a server's restart."""
    began = time.monotonic()
    learner = run.learner()
    learner.add(pairs)
    while learner.step():
        pass
    print(f"{len(pairs)} at once: {time.monotonic() - began:.0f} s")
    predictor = learner.snapshot(run.predictor())
    some = [*dict(pairs).items()][::5]
    outputs = [x.output for x in predictor.predict_batch([source for source, _ in some])]
    references = [target for _, target in some]
    exact = fmean(map(str.__eq__, outputs, references))
    print(f"a fifth of them: {exact:.0%} exact,", score(outputs, references))
    print("other text afterwards:", score_other_text(predictor))


arguments = common.parser(__doc__)
arguments.add_argument("run", type=Path, help="a run that was trained on software/")
arguments.add_argument(
    "--parts", nargs="+", choices=["in-order", "few", "all"], default=["in-order", "few"]
)
arguments.add_argument(
    "--tuning", action="store_true", help="use only the first 1,011 segments, and valid.tsv"
)
arguments.add_argument("--seconds", type=float, default=0.16, help="for each segment, in order")
chosen = arguments.parse_args()
keep_freed_memory()  # as the commands do
run = toushi.load(chosen.run)
sources, targets = common.read_pairs(chosen.data / "manuals/in-order.tsv")
if chosen.tuning:
    del sources[TUNING_SEGMENTS:], targets[TUNING_SEGMENTS:]
pairs = [*zip(sources, targets, strict=True)]
scored = 500 if chosen.tuning else 1000  # the last ones
other_text = chosen.data / f"software/{'valid' if chosen.tuning else 'test'}.tsv"
other_sources, other_targets = common.read_pairs(other_text)
print("other text before:", score_other_text(run.predictor()), flush=True)
if "in-order" in chosen.parts:
    work_in_order()
if "few" in chosen.parts:
    with tempfile.TemporaryDirectory() as scratch:
        learn_a_few(Path(scratch))
if "all" in chosen.parts:
    catch_up()
