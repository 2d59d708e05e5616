"""For each task: training data, test data, some inputs and settings."""

from collections import namedtuple

from samples import (
    LLAMA,
    bar_pictures,
    conversations,
    grammar_pairs,
    readings,
    reviews,
    tagged_sentences,
    write_conversations,
    write_pairs,
    write_questions,
    write_tagged,
)

from toushi.tasks import BUILT_IN

Case = namedtuple("Case", "train test inputs settings")


def translate(folder):
    pairs = grammar_pairs()
    files = write_pairs(folder / "a.tsv", pairs[50:800]), write_pairs(folder / "b.tsv", pairs[:50])
    return Case(
        *files, ["猫", "我有一只猫。", "他们明天会在北京喝咖啡。" * 4], {"batch_tokens": 512}
    )


def lm(folder):
    pairs = grammar_pairs()
    files = write_pairs(folder / "a.txt", pairs[50:800]), write_pairs(folder / "b.txt", pairs[:50])
    return Case(
        *files, ["我", "我有一只猫。\tI have ", "鱻" * 99], {"max_length": 32, "batch_tokens": 256}
    )


def tag(folder):
    train = write_tagged(folder / "a.txt", tagged_sentences(300, seed=0))
    test = write_tagged(folder / "b.txt", tagged_sentences(50, seed=1))
    return Case(train, test, ["may", "we may go", "meet may in Paris " * 20], {})


def forecast(folder):
    paths = [folder / f"{name}.csv" for name in "abc"]
    for seed, (path, rows) in enumerate(zip(paths, (900, 200, 60), strict=True)):
        readings(rows, seed).to_csv(path, index=False)
    return Case(*paths[:2], [str(path) for path in paths], {"context": 48, "horizon": 12})


def image(folder):
    bar_pictures(folder / "a", 200, seed=0)
    inputs = [str(path) for path, _, _ in bar_pictures(folder / "b", 40, seed=1)[:3]]
    return Case(folder / "a", folder / "b", inputs, {})


def image_text(folder):
    train = write_questions(folder / "a.tsv", bar_pictures(folder / "a", 150, seed=0))
    test = write_questions(folder / "b.tsv", drawn := bar_pictures(folder / "b", 30, seed=1))
    questions = ["什么颜色？", "how does it rest?", "鱻 unknown " * 99]
    inputs = [f"{path}\t{q}" for (path, _, _), q in zip(drawn, questions, strict=False)]
    return Case(train, test, inputs, {})


def chat(folder):
    train = write_conversations(folder / "a.jsonl", conversations(400, seed=0))
    test = write_conversations(folder / "b.jsonl", conversations(30, seed=1))
    inputs = ["sky?", "tell me the colour of grass?", "鱻 " * 5]
    return Case(train, test, inputs, LLAMA | {"max_length": 64, "batch_tokens": 256})


def classify(folder):
    train, test = (write_pairs(folder / f"{n}.tsv", reviews(n, seed=n)) for n in (600, 100))
    return Case(train, test, ["good", "the film was not really good", "鱻 dull " * 200], {})


CASES = dict(
    zip(BUILT_IN, [translate, lm, tag, forecast, image, image_text, chat, classify], strict=True)
)
