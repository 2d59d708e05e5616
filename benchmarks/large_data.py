"""Time and peak memory on large inputs, made by recombining the Tatoeba and Shakespeare files."""

import random
import tempfile
from pathlib import Path

from common import parser, read_pairs, toushi


def report(name, result):
    print(f"{name:<34}{result.seconds:5.0f} s  {result.peak_gb:.2f} GB", flush=True)


data, generator = parser(__doc__).parse_args().data, random.Random(0)
pairs = list(zip(*read_pairs(data / "tatoeba/train.tsv"), strict=True))
with tempfile.TemporaryDirectory() as scratch:
    large, out = (
        Path(scratch, "large.txt"),
        ["--steps", 10, "--overwrite", "--out", f"{scratch}/run"],
    )
    for count in (200_000, 2_000_000):
        with large.open("w", encoding="utf-8") as file:
            for _ in range(count):
                (a, b), (c, d) = generator.choices(pairs, k=2)
                file.write(f"{a}{c}\t{b} {d}\n")
        report(f"translate, {count:,} pairs", toushi("train", "translate", large, *out))

    for count in (5000, 50_000):
        large.write_text("".join(f"{s}\n" for s, _ in generator.choices(pairs, k=count)), "utf-8")
        files = ["--input", large, "--output", f"{scratch}/out.txt"]
        report(f"predict, {count:,} lines", toushi("predict", out[-1], *files, "--beam", 1))

    lines = (data / "text/shakespeare.txt").read_bytes().splitlines(keepends=True)
    with large.open("wb") as file:
        while file.tell() < 500e6:
            file.writelines(generator.choices(lines, k=10_000))
    report("lm, 500 MB", toushi("train", "lm", large, *out))
