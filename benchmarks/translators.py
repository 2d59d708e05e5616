"""A translator's job: a catalogue, a glossary, matches from a memory, and a very large memory."""

import gzip
import random
import re
import subprocess
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from xml.sax.saxutils import escape

import polib
from common import evaluate, parser, python, read_pairs, toushi
from sacrebleu.metrics import BLEU, CHRF

LOOK_UP = """
import sys, time, toushi
run, memory = toushi.load(sys.argv[1]), sys.argv[2]
lines = [line.split("\\t")[0] for line in open(sys.argv[3], encoding="utf-8")]
run.predict(["a first look builds the index"], memory=memory)
for options in ({}, {"memory": memory}):
    began = time.perf_counter()
    run.predict(lines, **options)
    print((time.perf_counter() - began) / len(lines))
"""


def training_pairs(data):
    lines = gzip.decompress((data / "train.tsv.gz").read_bytes()).decode().rstrip("\n").split("\n")
    return [line.split("\t") for line in lines]


def catalogue(data, run, part, scratch):
    toushi("translate", run, data / "wget.po", "--output", output := scratch / "wget.po")
    command = ["msgfmt", "-c", "--use-fuzzy", "-o", scratch / "wget.mo", output]
    check = subprocess.run(command, capture_output=True, text=True)
    ours, theirs = (
        {entry.msgid: entry.msgstr or entry.msgstr_plural.get(0) for entry in polib.pofile(path)}
        for path in (output, data / "wget.reference.po")
    )
    known = [key for key in ours if theirs.get(key)]
    chrf = CHRF().corpus_score([ours[key] for key in known], [[theirs[key] for key in known]])
    print(f"{sum(map(bool, ours.values()))} of {len(ours)} messages filled; chrF {chrf.score:.1f}")
    print(f"msgfmt: exit status {check.returncode}\n{check.stderr}")


def glossary(data, run, part, scratch):
    """A term is a training pair of a few words that the references use nine times in ten."""
    short = [(a.lower(), b) for a, b in training_pairs(data) if re.fullmatch(r"(\w{4,} ?){1,3}", a)]
    candidates = defaultdict(Counter)
    sources, references = read_pairs(data / f"{part}.tsv")

    def uses(term):
        pattern = re.compile(rf"(?<![\w/.%<=-]){term}(?![\w/>=-]|\.\w)", re.I)
        return [
            n for n, text in enumerate(sources) if term in text.lower() and pattern.search(text)
        ]

    for term, translation in short:
        if re.fullmatch(r"[\u4e00-\u9fff]{2,}", translation):
            candidates[term][translation] += 1
    terms = {}
    for term, translations in candidates.items():
        translation, rows = translations.most_common(1)[0][0], uses(term)
        if rows and sum(translation in references[row] for row in rows) >= 0.9 * len(rows):
            terms[term] = translation
    (file := scratch / "terms.tsv").write_text(
        "".join(f"{a}\t{b}\n" for a, b in terms.items()), "utf-8"
    )
    (lines := scratch / "sources.txt").write_text("\n".join(sources), "utf-8")
    wanted = [(row, translation) for term, translation in terms.items() for row in uses(term)]
    for flags in ([], ["--glossary", file]):
        outputs = toushi("predict", run, "--input", lines, *flags).output.splitlines()
        used = sum(translation in outputs[row] for row, translation in wanted)
        bleu = BLEU(tokenize="zh").corpus_score(outputs, [references]).score
        name = f"with {len(terms)} terms" if flags else "without"
        print(f"{name}: {used} of {len(wanted)} uses right; BLEU {bleu:.1f}")


def matches(data, run, part, scratch):
    train = ["train", "translate", data / "train.tsv.gz", "--valid", data / "valid.tsv"]
    train += ["--epochs", 4, "--threads", 1]
    for name, flags in {"plain": [], "matches": ["--memory-matches"]}.items():
        seconds = toushi(*train, *flags, "--out", scratch / name).seconds
        print(f"{name}: {seconds:.0f} s", evaluate(scratch / name, data / f"{part}.tsv")["metrics"])
    print(
        toushi("compare", scratch / "plain", scratch / "matches", data / f"{part}.tsv").output[:400]
    )


def large_memory(data, run, part, scratch):
    """Each synthetic unit is two training pairs joined."""
    pairs, generator = training_pairs(data), random.Random(0)
    with (memory := scratch / "large.tmx").open("w", encoding="utf-8") as file:
        file.write('<tmx version="1.4"><header srclang="en"/><body>\n')
        for _ in range(500_000):
            sides = (escape(" ".join(x)) for x in zip(*generator.sample(pairs, 2), strict=True))
            source, target = (re.sub(r"[\x00-\x1f]", "", side) for side in sides)
            file.write(f'<tu><tuv xml:lang="en"><seg>{source}</seg></tuv>')
            file.write(f'<tuv xml:lang="zh"><seg>{target}</seg></tuv></tu>\n')
        file.write("</body></tmx>")
    finished = python("-c", LOOK_UP, run, memory, data / f"{part}.tsv")
    without, with_memory = map(float, finished.output.split())
    print(
        f"{memory.stat().st_size / 1e6:.0f} MB: "
        f"{finished.seconds:.0f} s and {finished.peak_gb:.2f} GB in all"
    )
    print(f"a look-up adds {1000 * (with_memory - without):.1f} ms")


CASES = {case.__name__: case for case in (catalogue, glossary, large_memory, matches)}

if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("run", type=Path, help="trained for five minutes on software/")
    arguments.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    arguments.add_argument("--part", choices=["valid", "test"], default="test")
    chosen = arguments.parse_args()
    for name in chosen.cases:
        with tempfile.TemporaryDirectory() as folder:
            CASES[name](chosen.data / "software", chosen.run, chosen.part, Path(folder))
