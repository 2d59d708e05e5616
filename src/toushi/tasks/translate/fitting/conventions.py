"""Learn the pipeline's conventions from the training pairs."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Literal

import numpy as np
import regex

from toushi.data.languages import base_language
from toushi.data.tokenizers.imported import LANGUAGE_CODE, ImportedPieces
from toushi.tasks.translate.fitting.augmentation import MIN_PAIRS_TO_AUGMENT
from toushi.tasks.translate.fitting.copies import find_places
from toushi.tasks.translate.pipeline.conventions import Conventions
from toushi.tasks.translate.pipeline.normalise import LETTER, script_of
from toushi.tasks.translate.pipeline.numbers import SWAP_SEPARATORS, strip_separators
from toushi.tasks.translate.pipeline.patterns.amounts import KINDS_WITH_SYMBOLS, MEASURE, MONEY
from toushi.tasks.translate.pipeline.sentences import split_sentences, word_before_full_stop
from toushi.tasks.translate.pipeline.slots import SLOTS
from toushi.tasks.translate.pipeline.spans import Span, SpanFinder

Texts = Sequence[str]

MIN_PIECES_OF_A_SCRIPT = 50
NATIVE_SHARE = 0.02  # of the letters; a script with less is foreign
EVIDENCE = 3  # examples, before the data overrules a default
MAX_CAPITALISED = 8000
# A model can rewrite one of these that it has not seen. With any other kind it would go wrong,
# so those are copied unless the data hardly ever does.
_LEARNABLE = ("digit", "bracketed", "emphasis", "capitals")
_ALWAYS_ALIKE = ("placeholder", "tag", "address", "option", "mark")  # no exceptions by text
_CJK_SCRIPTS = {"CJK", "HIRAGANA", "KATAKANA"}
_NO_QUOTES = str.maketrans("", "", '"“”„«»「」')  # the splitter leaves a quotation whole
_DIGIT = re.compile("[0-9]")
_INNER_WORD = regex.compile(r"(?<=[\p{L}\d,] )[\p{Lu}\p{Ll}]+")
_FIRST_WORD = regex.compile(r"^\p{Lu}\p{Ll}*", regex.M)
_FINAL_MARK = regex.compile(r"(?r)( ?\p{Sentence_Terminal})\p{P}{0,2}")


def learn_conventions(
    sources: Texts, targets: Texts, pieces: Texts, earlier: Conventions | None = None
) -> Conventions:
    """The texts are normalised. A model that is fine-tuned still knows its `earlier` data."""
    new = _learn_from_pairs(sources, targets, pieces)
    new = replace(new, language_codes=earlier.language_codes) if earlier else new
    if earlier and earlier.has_stand_ins:
        unlearned = earlier.unlearned_characters
        new = replace(new, has_slots=True, has_stand_ins=True, unlearned_characters=unlearned)
    if earlier is None or earlier.scripts[:1] != new.scripts[:1]:
        return new
    return replace(
        new,
        case=new.case if new.case == earlier.case else "mixed",
        capitalised=[*dict.fromkeys(earlier.capitalised + new.capitalised)],
        abbreviations=[*dict.fromkeys(earlier.abbreviations + new.abbreviations)],
        knows_phrases=new.knows_phrases or earlier.knows_phrases,
        thousands=new.thousands or earlier.thousands,
        copied=earlier.copied | new.copied,
        longest=max(earlier.longest, new.longest),
    )


def _learn_from_pairs(sources: Texts, targets: Texts, pieces: Texts) -> Conventions:
    scripts = _find_scripts(sources)
    cjk_target = bool(_CJK_SCRIPTS & {*_find_scripts(targets, share=0.3)})
    if fmean(not LETTER.search(source) for source in sources) > 0.5:
        return Conventions(scripts, cjk_target, prose=False)
    split = [split_sentences(source.translate(_NO_QUOTES)) for source in sources]
    abbreviations = _find_abbreviations(split)
    several = (
        any(word_before_full_stop(x) not in abbreviations for x in parts[:-1]) for parts in split
    )
    usual, longest = np.quantile([len(source) for source in sources], [0.9, 0.995])
    target_text = "\n".join(targets)
    capitalised = [word for word in _find_usual_forms("\n".join(sources)) if not word.islower()]
    conventions = Conventions(
        scripts,
        cjk_target,
        has_slots=SLOTS[0] in pieces,
        case=_find_case("".join(sources)),
        capitalised=capitalised[:MAX_CAPITALISED],
        openers=_find_openers(target_text),
        abbreviations=abbreviations,
        full_stop=_find_full_stop(sources),
        knows_phrases=SLOTS[0] in pieces and _needs_phrases(sources),
        quotes=_find_quotes(target_text, cjk_target),
        keeps_ascii_stops=cjk_target and target_text.count(".\n") > target_text.count("。\n"),
        thousands=_find_thousands_separator(target_text),
        longest=max(round(1.5 * longest), 40),
        packed=round(usual) if fmean(several) > 0.15 else 0,
    )
    # What is learned of numbers holds also for those that stand beside a symbol.
    finder = SpanFinder(
        replace(conventions, copied=dict.fromkeys(KINDS_WITH_SYMBOLS, False)), pieces
    )
    return _learn_copying(conventions, finder, sources, targets)


def infer_conventions(pieces: Texts, written: Iterable[int]) -> Conventions:
    """Guess the conventions of a model whose training data is unknown, from its pieces."""
    both = [piece for piece in pieces if not regex.fullmatch("<.+>", piece)]  # no bytes
    target_pieces = [*{pieces[index] for index in written}.intersection(both)]
    source_pieces = [*{*both}.difference(target_pieces)]
    # Where two languages share a script, they share most of their pieces too.
    own = source_pieces if len(source_pieces) > len(both) / 10 else both
    in_sources, in_targets = (
        Counter(script_of(piece[-1]) for piece in side) for side in (own, target_pieces)
    )
    del in_sources[""], in_targets[""]
    scripts = [
        script
        for script, n in in_sources.items()
        if n > in_targets[script] or n > in_sources.total() / 4
    ]
    cjk_target = sum(in_targets[script] for script in _CJK_SCRIPTS) > 0.3 * in_targets.total()
    words = {piece[1:] for piece in both if piece.startswith("▁") and piece[1:].isalpha()}
    characters = "".join(own)
    return Conventions(
        scripts,
        cjk_target,
        prose=sum(map(str.isalpha, characters)) > 3 * sum(map(str.isdigit, characters)),
        case=_find_case("".join(both)),
        capitalised=sorted(word for word in words if word.lower() not in words or word == "I"),
        full_stop="。" if "CJK" in scripts and "。" in own else "",
        quotes=_find_quotes("", cjk_target),
        copied={"emphasis": True},  # its sources were not recased
    )


def infer_pretrained_conventions(
    tokenizer: ImportedPieces, languages: Sequence[str] = ()
) -> Conventions:
    """A pretrained model has read text of any length, with and without final marks."""
    codes = [piece for piece in tokenizer.pieces if LANGUAGE_CODE.fullmatch(piece)]
    found = infer_conventions(tokenizer.pieces, tokenizer.target_ids())
    if tokenizer.model == tokenizer.target_model:  # it reads each script for which it has words
        counts = Counter(script_of(piece[-1]) for piece in tokenizer.pieces if len(piece) > 2)
        others = [script for script, n in counts.items() if script and n >= MIN_PIECES_OF_A_SCRIPT]
        found = replace(found, scripts=[*dict.fromkeys(found.scripts + others)])
    if languages:  # the pieces of a model of many languages do not tell which it writes
        cjk_target = base_language(languages[1]) in ("zh", "yue", "wuu", "lzh", "ja")
        found = replace(found, cjk_target=cjk_target, quotes=_find_quotes("", cjk_target))
    found = replace(found, has_slots=True, has_stand_ins=True)
    return replace(found, prose=True, full_stop="", language_codes=codes)


def _find_scripts(texts: Texts, share: float = NATIVE_SHARE) -> list[str]:
    counts = Counter[str]()
    for character, count in Counter("".join(texts)).items():
        counts[script_of(character)] += count
    del counts[""]
    return [script for script, count in counts.most_common() if count >= share * counts.total()]


def _find_case(text: str) -> Literal["mixed", "lower", "upper"]:
    if text.islower():
        return "lower"
    return "upper" if text.isupper() else "mixed"


def _find_usual_forms(text: str) -> list[str]:
    """Return each word in its commonest case in mid-sentence, the commonest word first."""
    forms: dict[str, str] = {}
    for word, _ in Counter(_INNER_WORD.findall(text)).most_common():
        forms.setdefault(word.lower(), word)
    return [*forms.values()]


def _find_openers(text: str) -> list[str]:
    usual = set(_find_usual_forms(text))
    commonest = Counter(_FIRST_WORD.findall(text)).most_common(200)
    return [word for word, _ in commonest if word.lower() in usual]


def _find_abbreviations(split: Iterable[Texts]) -> list[str]:
    """Return the words that the splitter cuts after, though they hardly ever end a source."""
    inside = Counter[str | None]()
    last = Counter[str | None]()
    for *others, final in split:
        inside.update(map(word_before_full_stop, others))
        last[word_before_full_stop(final)] += 1
    return [
        w for w, count in inside.items() if w and len(w) < 5 and count >= EVIDENCE * (1 + last[w])
    ]


def _find_full_stop(sources: Texts) -> str:
    marks = Counter(found[1] for found in map(_FINAL_MARK.match, sources) if found)
    return marks.most_common(1)[0][0] if marks.total() > 0.98 * len(sources) else ""


def _needs_phrases(sources: Texts) -> bool:
    """Tell whether the data lacks headings and labels, and is large enough to make some."""
    has_marks = (bool(_FINAL_MARK.match(source)) for source in sources)
    return len(sources) >= MIN_PAIRS_TO_AUGMENT and fmean(has_marks) > 0.9


def _find_quotes(text: str, cjk: bool) -> str:
    known = ['""', "“”", "„“", "«»", "「」"]
    counts = {pair: min(map(text.count, pair)) / (2 if pair == '""' else 1) for pair in known}
    return max(known, key=counts.__getitem__) if any(counts.values()) else known[cjk]


def _find_thousands_separator(text: str) -> str:
    counts = Counter(regex.findall(r"[1-9]\d*([,.\xa0\u202f])\d00\b", text))
    return next((mark for mark, count in counts.most_common(1) if count >= EVIDENCE), "")


def _learn_copying(
    conventions: Conventions, finder: SpanFinder, sources: Texts, targets: Texts
) -> Conventions:
    seen: list[tuple[Span, str]] = []  # each with its spelling in the target, if it is there
    for source, target in zip(sources, targets, strict=True):
        if spans := [span for span in finder.find_candidates(source) if span.kind != "scaled"]:
            found = [target[slice(*place)] if place else "" for place in find_places(spans, target)]
            seen += zip(spans, found, strict=True)
    decimals = [(span.text, text) for span, text in seen if span.kind == "decimal"]
    swapped = sum(text == ours.translate(SWAP_SEPARATORS) for ours, text in decimals)
    swaps = swapped >= max(EVIDENCE, sum(text == ours for ours, text in decimals))
    copied = _decide_what_is_copied(seen) | _decide_if_symbols_are_copied(sources, targets)
    return replace(conventions, copied=copied, swaps_separators=swaps)


def _decide_if_symbols_are_copied(sources: Texts, targets: Texts) -> dict[str, bool]:
    """Some targets keep $5 and 5 mg, and others write 5美元 and 5 мг."""
    copied = {}
    for one in (MONEY, MEASURE):
        pattern = re.compile(one.pattern)
        outcomes = {
            amount: strip_separators(amount) in strip_separators(target)
            for source, target in zip(sources, targets, strict=True)
            if _DIGIT.search(source)
            for amount in pattern.findall(source)
        }
        if len(outcomes) >= 2 * EVIDENCE:
            copied[one.kind] = fmean(outcomes.values()) >= 0.5
    return copied


def _decide_what_is_copied(seen: Iterable[tuple[Span, str]]) -> dict[str, bool]:
    outcomes: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for span, spelling in seen:
        for trait in span.traits():
            outcomes[trait][span.text].append(bool(spelling))
    copied = {}
    # A kind's rate is that of its different texts: many a "ten" says little of what 37 becomes.
    rates = {trait: fmean(map(fmean, texts.values())) for trait, texts in outcomes.items()}
    for kind in (trait for trait in outcomes if " " not in trait):
        if len(outcomes[kind]) >= 2 * EVIDENCE:
            copied[kind] = rates[kind] >= (0.5 if kind in _LEARNABLE else 0.1)
    for trait, texts in outcomes.items():
        kind, _, text = trait.partition(": ")
        if text and kind not in _ALWAYS_ALIKE:
            usual = copied.get(kind, kind != "emphasis")
            needed = 20 if kind == "identifier" else EVIDENCE  # as &apos; in a tokenised corpus
            if texts[text].count(not usual) >= max(needed, 0.7 * len(texts[text])):
                copied[trait] = not usual
        elif " before " in kind and len(texts) >= EVIDENCE and rates[trait] < 0.15:
            copied[trait] = False  # 3月 is March
    return copied
