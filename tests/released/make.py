"""Add a tiny run of each task that this format version lacks: python tests/released/make.py

The runs that are there stay as they are, for ever.
"""

import json
import os
import shutil
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import samples
from invented import invented_pairs

import toushi
from toushi.runs.format import FORMAT_VERSION

(folder := Path(__file__).with_name(f"format-{FORMAT_VERSION}")).mkdir(exist_ok=True)
os.chdir(folder)
is_new, expected = not Path("expected.json").exists(), {}
pairs = [pair for pair in samples.grammar_pairs() if len(pair[0]) < 7][:24]
if is_new:
    Path("data").mkdir()
    samples.write_pairs(Path("data/pairs.tsv"), pairs)
    samples.write_pairs(Path("data/invented.tsv"), invented_pairs(330))
    samples.write_tagged(Path("data/tagged.txt"), samples.tagged_sentences(24, seed=0))
    samples.readings(80).round(2).to_csv("data/readings.csv", index=False)
    samples.shops(4, 0, (24, 30)).to_csv("data/shops.csv", index=False, float_format="%.4g")
    samples.write_pairs(Path("data/reviews.tsv"), samples.reviews(24, seed=0))
    samples.write_questions(
        Path("data/questions.tsv"), samples.bar_pictures(Path("data/bars"), 4, 0)
    )
else:
    expected = json.loads(Path("expected.json").read_bytes())
picture = min(Path("data/bars").rglob("*.*"))

pictures, one_each = {"image_size": 8}, {"encoder_layers": 1, "decoder_layers": 1}
CASES = {
    "translate": ("pairs.tsv", pairs[0][0], one_each | {"vocab_size": 100}),
    "translate.lexicon": (
        "invented.tsv",
        invented_pairs(1)[0][0],
        one_each | {"vocab_size": 100, "max_length": 40},
    ),
    "lm": ("pairs.tsv", "我", {"decoder_layers": 1, "vocab_size": 100}),
    "tag": ("tagged.txt", "meet may in Paris", {"encoder_layers": 1, "vocab_size": 40}),
    "forecast": (
        "readings.csv",
        "data/readings.csv",
        {"encoder_layers": 1, "context": 12, "horizon": 2},
    ),
    "forecast.long": (
        "shops.csv",
        "data/shops.csv",
        {"encoder_layers": 1, "context": 12, "horizon": 2, "quantiles": "0.1,0.9"},
    ),
    "classify": ("reviews.tsv", "not really dull", {"vocab_size": 60}),
    "image": ("bars", str(picture), pictures | {"encoder_layers": 1}),
    "image-text": (
        "questions.tsv",
        f"{picture}\t什么颜色？",
        pictures | one_each | {"vocab_size": 40},
    ),
    "chat": (
        "pairs.tsv",
        pairs[0][0],
        samples.LLAMA | {"decoder_layers": 1, "vocab_size": 120, "max_length": 48},
    ),
}
for task, (data, text, settings) in CASES.items():
    if task in expected:
        continue
    sizes = {"d_model": 8, "n_heads": 2, "d_ff": 8, "dropout": 0.0, "precision": "fp32"}
    name = task.partition(".")[0]
    run = toushi.train(name, f"data/{data}", out=task, steps=60, lr=0.03, **sizes | settings)
    options = {"temperature": 0, "max_new_tokens": 12} if task == "lm" else {}
    if task == "translate.lexicon":  # the search's bonuses may be tuned, and are no part of a run
        options = {"raw": True, "beam": 1}
    expected[task] = {"data": f"data/{data}", "input": text, "options": options}
    expected[task] |= {"output": run.predict([text], **options)[0]}
    scoring = options if "raw" in options else {}
    expected[task] |= {"metrics": run.evaluate(f"data/{data}", **scoring)["metrics"]}
    config = Path(task, "config.json")
    config.write_text(config.read_text().replace(f"{Path.cwd()}/", ""))
    Path(task, "report.html").unlink()
    if task == "tag":  # one checkpoint is enough to hold that part of the format
        min(Path(task).glob("checkpoint/step-*")).unlink()
        Path(task, "checkpoint/lock").unlink(missing_ok=True)
    else:
        shutil.rmtree(Path(task, "checkpoint"))
Path("expected.json").write_text(json.dumps(expected, ensure_ascii=False, indent=1) + "\n", "utf-8")
