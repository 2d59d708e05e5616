"""What an exported translator takes along, so that it is no worse than `predict`."""

import json
from dataclasses import asdict
from importlib.resources import files

from toushi.messages import Message
from toushi.tasks.interchange import Vocabularies, example_program
from toushi.tasks.translate.preprocessor import Preprocessor

NOTICE = Message(
    "export-lacks-pipeline",
    "The exported model alone is `predict --raw`. By default, `predict` also normalises the text, "
    "splits it into sentences, and puts slots in place of numbers, placeholders and the like. "
    "example.py does the same, but has no confidence, glossary or memory, and its search "
    "places slots less surely.",
)


def describe_export(preprocessor: Preprocessor) -> Vocabularies:
    tokenizer = preprocessor.tokenizer
    vocabulary = preprocessor.vocabulary
    pieces = tokenizer.pieces
    written = [pieces[index] for index in vocabulary.pieces]
    needed = _copy_pipeline()
    settings = {
        "conventions": asdict(preprocessor.conventions),
        "max_length": preprocessor.max_length,
    }
    needed["pipeline.json"] = json.dumps(settings, ensure_ascii=False).encode()
    example = example_program(__package__)
    start = pieces[tokenizer.start]
    end = pieces[tokenizer.end]
    return Vocabularies(
        pieces, written, vocabulary.never_written, end, example, needed, NOTICE, start
    )


def _copy_pipeline() -> dict[str, bytes]:
    """Return the pipeline's source files, changed so that they run without toushi."""
    copies = {"unicode_scripts.py": (files("toushi") / "unicode_scripts.py").read_bytes()}
    for module in files(f"{__package__}.pipeline").iterdir():
        if module.name.endswith(".py"):
            source = module.read_bytes().replace(b"toushi.unicode_scripts", b"unicode_scripts")
            copies[f"pipeline/{module.name}"] = source
    return copies
