"""In this folder: python example.py < LINES

It needs ctranslate2, sentencepiece, regex and sentencex, and for ICU messages pyicumessageformat.
`pipeline/` has the steps that `toushi predict` takes around the model.
"""

import json
import sys
from pathlib import Path

import ctranslate2
import sentencepiece
from pipeline.conventions import Conventions
from pipeline.icu import parse_message
from pipeline.joining import find_lost_spans, join_parts
from pipeline.lexicon import Entry, Lexicon
from pipeline.segmenter import Segmenter
from pipeline.slots import SLOTS
from pipeline.spans import SpanFinder

settings = json.loads(Path("pipeline.json").read_bytes())
conventions = Conventions(**settings["conventions"])
sp = sentencepiece.SentencePieceProcessor(model_file="tokenizer.model")
pieces = sp.id_to_piece(list(range(len(sp))))
if (listed := Path("tokenizer.pieces.json")).exists():  # a pretrained model's, of both languages
    pieces = json.loads(listed.read_bytes())
cut = Segmenter(
    SpanFinder(conventions, pieces),
    lambda text: len(settings["prefix"] + sp.encode(text)),
    settings["max_length"],
    language=settings["source_language"],
)
forced = settings["target_prefix"]  # the code of the language to write, if the model needs one
translator = ctranslate2.Translator(".")
lexicon = None
if settings["max_pretranslated_uses"] is not None:  # the model reads rare words translated
    entries = json.loads(Path("lexicon.json").read_bytes())
    lexicon = Lexicon({word: Entry(*entry) for word, entry in entries.items()})


def translate_segment(source: str) -> str:
    """This engine cannot be made to write each slot, so take the best candidate that does."""
    if lexicon:
        source = lexicon.translate_words(source, settings["max_pretranslated_uses"])
    absent = [[slot] for slot in SLOTS if slot not in source and conventions.has_slots]
    codes = [code for code in conventions.language_codes if source.startswith(code)]
    (result,) = translator.translate_batch(
        [
            (codes or settings["prefix"])
            + sp.encode(source.removeprefix("".join(codes)), out_type=str)
        ],
        target_prefix=[forced] if forced else None,
        beam_size=4,
        num_hypotheses=4,
        suppress_sequences=absent,
        max_decoding_length=settings["max_length"],
    )
    outputs = [sp.decode(x[len(forced) :]).replace("▁", " ").strip() for x in result.hypotheses]
    return min(outputs, key=lambda output: sum(output.count(s) != source.count(s) for s in SLOTS))


def translate(text: str) -> str:
    if not conventions.prose:
        return translate_segment(text)
    if message := parse_message(text):
        return message.join(map(translate_prose, message.texts))
    return translate_prose(text)


def translate_prose(text: str) -> str:
    parts = cut(text)
    output = join_parts(parts, [translate_segment(s.source) for s in parts.segments], conventions)
    if not conventions.has_slots and (lost := find_lost_spans(parts.spans, output)):
        print("Lost in translation:", *lost, file=sys.stderr)
    return output


for line in sys.stdin:
    print(translate(line.rstrip("\n")))
