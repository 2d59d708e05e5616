"""What an exported translator takes along, so that it is no worse than `predict`."""

import json
from dataclasses import asdict
from importlib.resources import files

from toushi.messages import Message
from toushi.tasks.interchange import Vocabularies, example_program
from toushi.tasks.translate.preprocessor import LEXICON_FILE, Preprocessor

NOTICE = Message(
    "export-lacks-pipeline",
    "The exported model alone is `predict --raw`. By default, `predict` also normalises the text, "
    "splits it into sentences, and puts slots in place of numbers, placeholders and the like. "
    "example.py does the same, but has no confidence, glossary or memory, and its search "
    "places slots less surely.",
)
NOTICE_OF_LEXICON = Message(
    "export-needs-lexicon",
    "{usual} This model expects its rare words to be translated first, by lexicon.json: use it as "
    "example.py does, or it is far worse. The search of `predict` also makes sure that each word "
    "comes out once. CTranslate2's cannot, which costs 1 to 10 points of chrF.",
    usual=NOTICE,
)


def describe_export(preprocessor: Preprocessor) -> Vocabularies:
    tokenizer = preprocessor.tokenizer
    vocabulary = preprocessor.vocabulary
    pieces = tokenizer.pieces
    written = [pieces[index] for index in vocabulary.pieces]
    start, *forced = (pieces[index] for index in [*tokenizer.lead_ids, tokenizer.start])
    needed = _copy_pipeline()
    settings = {
        "conventions": asdict(preprocessor.conventions),
        "source_language": preprocessor.source_language,
        "max_length": preprocessor.max_length,
        "prefix": [pieces[index] for index in tokenizer.prefix_ids],
        "target_prefix": forced,
        "max_pretranslated_uses": preprocessor.max_pretranslated_uses,
    }
    if preprocessor.pretranslates:
        needed[LEXICON_FILE] = preprocessor.to_files()[LEXICON_FILE]
    needed["pipeline.json"] = json.dumps(settings, ensure_ascii=False).encode()
    example = example_program(__package__)
    end = pieces[tokenizer.end]
    notice = NOTICE_OF_LEXICON if preprocessor.pretranslates else NOTICE
    return Vocabularies(
        pieces, written, vocabulary.never_written, end, example, needed, notice, start
    )


def _copy_pipeline() -> dict[str, bytes]:
    """Return the pipeline's source files, changed so that they run without toushi."""
    copies = {"unicode_scripts.py": (files("toushi") / "unicode_scripts.py").read_bytes()}
    for folder in ("pipeline", "pipeline/patterns"):
        for module in (files(__package__) / folder).iterdir():
            if module.name.endswith(".py"):
                source = module.read_bytes().replace(b"toushi.unicode_scripts", b"unicode_scripts")
                copies[f"{folder}/{module.name}"] = source
    return copies
