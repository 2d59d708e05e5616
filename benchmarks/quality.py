"""Train with default settings for a fixed time, and score the result beside the baselines."""

import tempfile
from pathlib import Path

from common import evaluate, multi30k, parser, toushi


def tatoeba(data, scratch):
    train, valid, test = (data / f"tatoeba/{part}.tsv" for part in ("train", "valid", "test"))
    return ["translate", train, "--valid", valid, "--minutes", 5], [test]


def multi30k_en_de(data, scratch):
    train = ["translate", *multi30k(data, "train"), "--valid", *multi30k(data, "val")]
    test = [*multi30k(data, "test_2016_flickr"), "--beam", 5, "--bleu-tokenizer", "none"]
    return [*train, "--minutes", 20], test


def shakespeare(data, scratch):
    text = (data / "text/shakespeare.txt").read_bytes()
    (scratch / "train.txt").write_bytes(text[: len(text) * 9 // 10])
    (scratch / "test.txt").write_bytes(text[len(text) * 9 // 10 :])
    return ["lm", scratch / "train.txt", "--minutes", 3], [scratch / "test.txt"]


def atis(data, scratch):
    train, valid, test = (data / f"tagging/en_atis-ud-{p}.conllu" for p in ("train", "dev", "test"))
    return ["tag", train, "--valid", valid, "--minutes", 2], [test]


def chinese_names(data, scratch):
    train, valid, test = (
        data / f"tagging/zh_gsdsimp-ud-{p}.iob2" for p in ("train", "dev", "test")
    )
    return ["tag", train, "--valid", valid, "--columns", "2,3", "--minutes", 2], [test]


CASES = {
    "tatoeba": tatoeba,
    "multi30k": multi30k_en_de,
    "shakespeare": shakespeare,
    "atis": atis,
    "chinese-names": chinese_names,
}

if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("cases", nargs="+", choices=CASES)
    arguments.add_argument("--keep", type=Path, help="a folder in which to keep the runs")
    chosen = arguments.parse_args()
    for name in chosen.cases:
        with tempfile.TemporaryDirectory() as scratch:
            train, test = CASES[name](chosen.data, Path(scratch))
            run = (chosen.keep or Path(scratch)) / name
            training = toushi("train", *train, "--out", run)
            result = evaluate(run, *test)
        print(
            f"{name}: {training.seconds:.0f} s, {training.peak_gb:.2f} GB, {result['count']} scored"
        )
        for method, scores in {"toushi": result["metrics"], **result["baselines"]}.items():
            print(f"  {method:<16}", *(f"{k} {v:.4g}" for k, v in scores.items()), flush=True)
