"""Lay out the picture data sets as a user would have them: class folders, and tables."""

import gzip
import random
import tarfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

FASHION = Path("/usr/share/datasets/fashion-mnist")  # from Debian's dataset-fashion-mnist
COLOURS = {"red": "#d22", "green": "#2a2", "blue": "#23d", "yellow": "#ec0", "purple": "#a3c"}
CORNERS = {"circle": 32, "square": 4, "triangle": 3}


def unpack(archive, scratch):
    with tarfile.open(archive) as files:
        files.extractall(scratch, filter="data")
    return scratch / archive.name.removesuffix(".tar.gz")


def write_table(path, rows):
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows), encoding="utf-8")
    return path


def cifar(data, scratch, *flags):
    folder = unpack(data / "images/cifar10-subset.tar.gz", scratch)
    return ["image", folder / "train", "--minutes", 5, *flags], [folder / "test"]


def fashion(data, scratch):
    for part in ("train", "t10k"):
        pixels = gzip.decompress((FASHION / f"{part}-images-idx3-ubyte.gz").read_bytes())[16:]
        labels = gzip.decompress((FASHION / f"{part}-labels-idx1-ubyte.gz").read_bytes())[8:]
        for number, image in enumerate(np.frombuffer(pixels, np.uint8).reshape(-1, 28, 28)):
            (folder := scratch / part / str(labels[number])).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(folder / f"{number}.png")
    return ["image", scratch / "train", "--minutes", 10], [scratch / "t10k"]


def easy_vqa(data, scratch):
    import easy_vqa  # pip install easy-vqa

    for part in ("train", "test"):
        paths = getattr(easy_vqa, f"get_{part}_image_paths")()
        questions, answers, numbers = getattr(easy_vqa, f"get_{part}_questions")()
        rows = zip((paths[number] for number in numbers), questions, answers, strict=True)
        write_table(scratch / f"{part}.tsv", rows)
    return ["image-text", scratch / "train.tsv", "--minutes", 10], [scratch / "test.tsv"]


def two_shapes(generator, path, size=64):
    """Draws two shapes. Each question names one of them, and asks for what only the picture has."""
    image = Image.new("RGB", (size, size), "white")
    shapes, colours = generator.sample(list(CORNERS), 2), generator.sample(list(COLOURS), 2)
    for side, (shape, colour) in enumerate(zip(shapes, colours, strict=True)):
        radius = generator.uniform(0.14, 0.21) * size
        x = generator.uniform(radius, size / 2 - radius) + side * size / 2
        circle = x, generator.uniform(radius, size - radius), radius
        ImageDraw.Draw(image).regular_polygon(circle, CORNERS[shape], fill=COLOURS[colour])
    image.save(path)
    side = generator.randrange(2)
    shape, colour, place = shapes[side], colours[side], ("left", "right")[side]
    questions = [
        (f"what colour is the {shape}?", colour),
        (f"what shape is the {colour} one?", shape),
        (f"what shape is on the {place}?", shape),
        (f"which side is the {colour} one on?", place),
    ]
    return [(path.name, *question) for question in generator.sample(questions, 2)]


def shapes(fusion, data, scratch):
    generator = random.Random(0)
    asked = [two_shapes(generator, scratch / f"{number}.png") for number in range(1800)]
    train = write_table(scratch / "train.tsv", [row for rows in asked[:1500] for row in rows])
    test = write_table(scratch / "test.tsv", [row for rows in asked[1500:] for row in rows])
    return ["image-text", train, "--fusion", fusion, "--minutes", 2], [test]


def emoji(language, data, scratch):
    folder = unpack(data / "images/emoji.tar.gz", scratch)
    header, *rows = (folder / "captions.tsv").read_text(encoding="utf-8").splitlines()
    random.Random(0).shuffle(rows)
    train = write_table(folder / "train.tsv", [[row] for row in [header, *rows[300:]]])
    test = write_table(folder / "test.tsv", [[row] for row in [header, *rows[:300]]])
    return ["image-text", train, "--columns", f"image,{language}", "--minutes", 5], [test]
