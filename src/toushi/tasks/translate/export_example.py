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
from pipeline.icu import parse_icu_message
from pipeline.joining import find_lost_spans, join_parts
from pipeline.lexicon import Entry, Lexicon
from pipeline.segmenter import Segmenter
from pipeline.slots import SLOTS
from pipeline.spans import SpanFinder
from pipeline.stand_ins import StandIns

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
known = set(pieces)
slot_pieces = [slot for slot in SLOTS if slot in known]
translator = ctranslate2.Translator(".")
lexicon = None
if settings["max_pretranslated_uses"] is not None:  # the model reads rare words translated
    entries = json.loads(Path("lexicon.json").read_bytes())
    lexicon = Lexicon({word: Entry(*entry) for word, entry in entries.items()})


def cut_pieces(text: str) -> list[str]:
    """Characters that sentencepiece does not know may have got pieces in fine-tuning."""
    found = sp.encode(text, out_type=str)
    return [x for piece in found for x in ([piece] if piece in known else piece)]


def translate_segment(source: str) -> str:
    """This engine cannot be made to write each slot, so take the best candidate that does."""
    if lexicon:
        source = lexicon.translate_words(source, settings["max_pretranslated_uses"])
    absent = [[slot] for slot in slot_pieces if slot not in source]
    stand_ins = StandIns(source if conventions.has_stand_ins else "")
    text = stand_ins.insert(source)
    codes = [code for code in conventions.language_codes if source.startswith(code)]
    (result,) = translator.translate_batch(
        [(codes or settings["prefix"]) + cut_pieces(text.removeprefix("".join(codes)))],
        target_prefix=[forced] if forced else None,
        beam_size=4,
        num_hypotheses=4,
        patience=2,  # or four poor, short candidates could end the search
        suppress_sequences=absent,
        max_decoding_length=settings["max_length"],
    )
    outputs = [sp.decode(x[len(forced) :]).replace("▁", " ").strip() for x in result.hypotheses]
    outputs = [*map(stand_ins.restore, outputs)]
    return min(outputs, key=lambda output: sum(output.count(s) != source.count(s) for s in SLOTS))


def translate(text: str) -> str:
    if not conventions.prose:
        return translate_segment(text)
    if message := parse_icu_message(text):
        return message.join(map(translate_prose, message.texts))
    return translate_prose(text)


def translate_prose(text: str) -> str:
    parts = cut(text)
    output = join_parts(parts, [translate_segment(s.source) for s in parts.segments], conventions)
    # An imported model writes numbers by itself, and one without slots writes every span.
    spans = cut.finder.find_candidates(text) if conventions.has_stand_ins else parts.spans
    if not slot_pieces and (lost := find_lost_spans(spans, output)):
        print("Lost in translation:", *lost, file=sys.stderr)
    return output


for line in sys.stdin:
    print(translate(line.rstrip("\n")))
