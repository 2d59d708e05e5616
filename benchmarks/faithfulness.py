"""What happens to real text: several sentences, numbers, placeholders, capitals and long lines."""

import gzip
import json
import random
import re
import statistics
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from common import parser, python, read_pairs, toushi
from sacrebleu.metrics import BLEU, CHRF

# These are written apart from the product's own patterns, so that they can find it wrong.
KEPT = {
    "placeholders": r"%(?:\d+\$)?[-+#0]*(?:\d+|\*)?(?:\.(?:\d+|\*))?[hlzjt]*[diuxXofgcsp]",
    "options": r"(?<![\w-])--[a-z][a-z0-9]*(?:-[a-z0-9]+)*",
    "identifiers": r"(?<![\w%])(?:[A-Za-z][A-Za-z0-9]*(?:_[A-Za-z0-9]+)+|[a-z]+(?:[A-Z][a-z]+)+)",
}
IN_PLACE_OF_A_NAME = ["%s", "{user}", "info@example.org", "https://example.org/a?b=1", "Zhang Wei"]
PROSE = r"(?:[A-Za-z]-?|[ ,.'!?])+"  # in capitals, a placeholder or an option is another one
TIMER = """
import sys, time, toushi
run, lines = toushi.load(sys.argv[1]), open(sys.argv[2], encoding="utf-8").read().split("\\n")
for _ in range(4):
    began = time.perf_counter()
    run.predict(lines)
    print(time.perf_counter() - began)
"""


@dataclass
class Run:
    folder: Path

    def train(self, train, valid, minutes):
        if not self.folder.exists():
            flags = ["--valid", valid, "--minutes", minutes, "--out", self.folder]
            toushi("train", "translate", train, *flags)
        return self

    def input_file(self, lines):
        path = self.folder / "input.txt"
        path.write_text("\n".join(lines), encoding="utf-8")
        return path

    def details(self, lines, *flags):
        flags = ["--input", self.input_file(lines), "--json", *flags]
        output = toushi("predict", self.folder, *flags).output
        return [json.loads(line) for line in output.splitlines()]

    def __call__(self, lines, *flags):
        return [entry["output"] for entry in self.details(lines, *flags)]

    def time_predict(self, lines):
        timings = python("-c", TIMER, self.folder, self.input_file(lines)).output
        return min(map(float, timings.split()))


def bleu(outputs, references, tokenize="13a"):
    return BLEU(tokenize=tokenize).corpus_score(outputs, [references]).score


def chrf(outputs, references):
    return CHRF().corpus_score(outputs, [references]).score


def percent(outcomes):
    return 100 * statistics.fmean(outcomes)


def in_threes(texts, separator):
    return [separator.join(texts[start : start + 3]) for start in range(0, len(texts) - 2, 3)]


def measure_confidence(details, references):
    scores = [
        CHRF().sentence_score(d["output"], [r]).score / 100
        for d, r in zip(details, references, strict=True)
    ]
    table = pd.DataFrame({"said": [d["confidence"] for d in details], "found": scores})
    return {
        "confidence: rank correlation": table.rank().corr().iloc[0, 1],
        "confidence: mean minus chrF's": table.said.mean() - table.found.mean(),
        "with a notice, %": percent("notices" in d for d in details),
    }


def measure_disguises(run, sources, references, outputs):
    """Measure what capitals and invisible characters change."""
    hidden = [s.replace(" ", "\xa0", 1).replace("e", "e\xad", 1) for s in sources]
    hidden = [f"\ufeff{text[:2]}\u200b{text[2:]}" for text in hidden]
    figures = {"invisible marks: unchanged, %": percent(map(str.__eq__, run(hidden), outputs))}
    if statistics.fmean(source.isascii() for source in sources) > 0.5:
        prose = [n for n, source in enumerate(sources) if re.fullmatch(PROSE, source)]
        wanted = [references[n] for n in prose]
        plain = [outputs[n] for n in prose]
        capitals = run([sources[n].upper() for n in prose])
        figures["capitals: cost in chrF"] = chrf(plain, wanted) - chrf(capitals, wanted)
    return figures


def tatoeba(run, data, part):
    run.train(data / "tatoeba/train.tsv", data / "tatoeba/valid.tsv", 5)
    sources, references = read_pairs(data / f"tatoeba/{part}.tsv")
    details = run.details(sources)
    outputs = [entry["output"] for entry in details]
    threes = in_threes(references, " ")
    figures = {
        "BLEU": bleu(outputs, references),
        "seconds to translate": run.time_predict(sources),
        "three sentences, one by one: BLEU": bleu(in_threes(outputs, " "), threes),
        "three sentences on a line: BLEU": bleu(run(in_threes(sources, "")), threes),
    }

    seen = (data / "tatoeba/train.tsv").read_text("utf-8")
    generator = random.Random(0)
    unseen = [str(number) for number in range(100, 10_000) if str(number) not in seen]
    amount = r"\d+|[二两三四五六七八九十百]+(?=[个岁年本只天元美分次])"
    cases = [
        (s, generator.choice(unseen)) for s in sources if re.search(amount, s) for _ in range(4)
    ]
    found = run([re.sub(amount, number, source, count=1) for source, number in cases])
    exact = (re.findall(r"\d+", x).count(n) == 1 for x, (_, n) in zip(found, cases, strict=True))
    figures["unseen numbers: exact, %"] = percent(exact)

    named = [n for n, s in enumerate(sources) if s.count("汤姆") == references[n].count("Tom") == 1]
    wanted = [references[n] for n in named]
    figures["with a name: BLEU"] = bleu([outputs[n] for n in named], wanted)
    for span in IN_PLACE_OF_A_NAME:
        found = run([sources[n].replace("汤姆", span) for n in named])
        figures[f"with {span}: there once, %"] = percent(x.count(span) == 1 for x in found)
        figures[f"with {span}: BLEU"] = bleu([x.replace(span, "Tom") for x in found], wanted)
    figures["English input: with a notice, %"] = percent(
        "notices" in d for d in run.details(references)
    )
    return (
        figures
        | measure_disguises(run, sources, references, outputs)
        | measure_confidence(details, references)
    )


def software(run, data, part):
    run.train(data / "software/train.tsv.gz", data / "software/valid.tsv", 5)
    sources, references = read_pairs(data / f"software/{part}.tsv")
    details = run.details(sources)
    outputs = [entry["output"] for entry in details]
    figures = {"BLEU": bleu(outputs, references, "zh")}

    def spans(pattern, text):
        return Counter(re.findall(pattern, re.sub(r"(?<=[%*])\d+\$", "", text), re.ASCII))

    for name, pattern in (KEPT | {"all three": "|".join(KEPT.values())}).items():
        both = [
            (spans(pattern, s), spans(pattern, x)) for s, x in zip(sources, outputs, strict=True)
        ]
        figures[f"{name}: messages intact, %"] = percent(a == b for a, b in both if a)
    return (
        figures
        | measure_disguises(run, sources, references, outputs)
        | measure_confidence(details, references)
    )


def multi30k(run, data, part):
    """Trained on the shorter half of the pairs, and tested on the longer."""

    def pairs_of(name):
        sides = (
            gzip.decompress((data / f"multi30k/{name}.{x}.gz").read_bytes()) for x in ("en", "de")
        )
        pairs = zip(*(side.decode().replace("\t", " ").splitlines() for side in sides), strict=True)
        return sorted(pairs, key=lambda pair: len(pair[0].split()))

    files = []
    for name in ("train", "val"):
        files.append(run.folder.with_name(f"shorter-{name}.tsv"))
        pairs = pairs_of(name)
        shorter = pairs[: len(pairs) // 2]
        files[-1].write_text("".join(f"{a}\t{b}\n" for a, b in shorter), encoding="utf-8")
    run.train(*files, 3)
    pairs = pairs_of("val" if part == "valid" else "test_2016_flickr")
    sources, references = map(list, zip(*pairs, strict=True))
    details = run.details(sources)
    half = len(pairs) // 2
    outputs = [entry["output"] for entry in details]
    figures = {
        "shorter half: chrF": chrf(outputs[:half], references[:half]),
        "longer half: chrF": chrf(outputs[half:], references[half:]),
        "longer half: length, %": 100
        * len("".join(outputs[half:]))
        / len("".join(references[half:])),
        "German input: with a notice, %": percent("notices" in d for d in run.details(references)),
    }
    return (
        figures
        | measure_disguises(run, sources, references, outputs)
        | measure_confidence(details, references)
    )


def classical(run, data, part):
    """Many of its pairs are several sentences long."""
    run.train(data / "classical/train.tsv", data / "classical/valid.tsv", 3)
    sources, references = read_pairs(data / f"classical/{part}.tsv")
    details = run.details(sources)
    outputs = [entry["output"] for entry in details]
    figures = {"chrF": chrf(outputs, references)} | measure_confidence(details, references)
    figures["chrF with --raw"] = chrf(run(sources, "--raw"), references)
    return figures


CASES = {case.__name__: case for case in (tatoeba, software, multi30k, classical)}

if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    arguments.add_argument("--part", choices=["valid", "test"], default="test")
    arguments.add_argument("--runs", type=Path, help="keep the runs here, and reuse any that exist")
    chosen = arguments.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = chosen.runs or Path(scratch)
        root.mkdir(exist_ok=True)
        for case in chosen.cases:
            figures = CASES[case](Run(root / case), chosen.data, chosen.part)
            print(case, pd.Series(figures).to_string(float_format="%.2f"), sep="\n", flush=True)
