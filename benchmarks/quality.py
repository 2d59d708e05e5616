"""Train with default settings for a fixed time, and score the result beside the baselines."""

import json
import tempfile
from functools import partial
from pathlib import Path

import pictures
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


def chinese_names_from_bert(data, scratch):
    toushi("import", "google-bert/bert-base-chinese", "--out", scratch / "bert")
    train, test = chinese_names(data, scratch)
    return [*train[:-1], 20, "--init", scratch / "bert"], test


def chinese_names_in_one_pass(data, scratch):
    train, test = chinese_names_from_bert(data, scratch)
    return [*train[:-4], *train[-2:], "--epochs", 1, "--precision", "fp32"], test


def chinese_names_with_lora(data, scratch):
    train, test = chinese_names_from_bert(data, scratch)
    return [*train[:-4], *train[-2:], "--epochs", 1, "--lora", 8], test


def cifar_from_vit(data, scratch):
    toushi("import", "google/vit-base-patch16-224", "--out", scratch / "vit")
    folder = pictures.unpack(data / "images/cifar10-subset.tar.gz", scratch)
    for part, each in {"train": 100, "test": 50}.items():
        for kind in (folder / part).iterdir():
            for path in sorted(kind.iterdir())[each:]:
                path.unlink()
    return ["image", folder / "train", "--init", scratch / "vit", "--freeze"], [folder / "test"]


def intents(data, scratch, *flags):
    train, valid, test = (data / f"intents/{part}.csv" for part in ("train", "valid", "test"))
    return ["classify", train, "--valid", valid, *(flags or ["--minutes", 2])], [test]


def intents_from_minilm(data, scratch):
    toushi("import", "sentence-transformers/all-MiniLM-L6-v2", "--out", scratch / "minilm")
    return intents(data, scratch, "--init", scratch / "minilm", "--minutes", 8)


def tourism(data, scratch):
    train, test = (data / f"series/tourism-monthly-{part}.csv.gz" for part in ("train", "test"))
    flags = ["--horizon", 24, "--quantiles", "0.1,0.9", "--minutes", 3]
    return ["forecast", train, *flags], [train, test]


def series_parts(path, scratch, **parts):
    """A file for each named range of rows."""
    header, *rows = path.read_text().strip().splitlines()
    for name, (start, stop) in parts.items():
        (scratch / f"{name}.csv").write_text("\n".join([header, *rows[start:stop]]) + "\n")
    return [scratch / f"{name}.csv" for name in parts]


def etth1(data, scratch, *flags):
    parts = {"train": (0, 8640), "valid": (8640 - 336, 11520), "test": (11520 - 336, 14400)}
    train, valid, test = series_parts(data / "series/ETTh1.csv", scratch, **parts)
    sizes = ["--context", 336, "--horizon", 96, "--minutes", 3]
    return ["forecast", train, "--valid", valid, *sizes, *flags], [test]


def last_rows(name, count, data, scratch, *flags):
    """Scores the last `count` rows, once the run has said how much context they need."""
    path = data / f"series/{name}.csv"

    def test(run):
        context = json.loads((run / "task.json").read_text())["context"]
        return series_parts(path, scratch, test=(-count - context, None))

    return ["forecast", *series_parts(path, scratch, train=(0, -count)), *flags], test


CASES = {
    "tatoeba": tatoeba,
    "multi30k": multi30k_en_de,
    "shakespeare": shakespeare,
    "atis": atis,
    "chinese-names": chinese_names,
    "chinese-names-bert": chinese_names_from_bert,
    "chinese-names-bert-once": chinese_names_in_one_pass,
    "chinese-names-lora": chinese_names_with_lora,
    "intents": intents,
    "intents-minilm": intents_from_minilm,
    "tourism": tourism,
    "etth1": etth1,
    "etth1-bands": lambda *places: etth1(*places, "--quantiles", "0.1,0.9"),
    "airline": partial(last_rows, "airline-passengers", 24),
    "temperatures": partial(last_rows, "daily-min-temperatures", 365),
    "cifar": pictures.cifar,
    "cifar-patches": lambda *places: pictures.cifar(*places, "--stem", "patch"),
    "cifar-frozen-vit": cifar_from_vit,
    "fashion": pictures.fashion,
    "easy-vqa": pictures.easy_vqa,
    "shapes-cross": partial(pictures.shapes, "cross"),
    "shapes-shared": partial(pictures.shapes, "shared"),
    "emoji-zh": partial(pictures.emoji, "zh"),
    "emoji-en": partial(pictures.emoji, "en"),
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
            result = evaluate(run, *(test(run) if callable(test) else test))
        print(
            f"{name}: {training.seconds:.0f} s, {training.peak_gb:.2f} GB, {result['count']} scored"
        )
        more = {key: result[key] for key in result.keys() & {"shuffled_images"}}
        more |= {f"confidence {p}": x for p, x in result.get("by_confidence", {}).items()}
        for method, scores in {
            "toushi": result["metrics"],
            **more,
            **result["baselines"],
        }.items():
            print(f"  {method:<16}", *(f"{k} {v:.4g}" for k, v in scores.items()), flush=True)
