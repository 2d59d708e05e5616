"""Translate the real files of documents.tar.gz with a mock translator, and read them again.

The mock gives each letter a Yi syllable in its place, and reverses the order of a segment's parts.
The readers in document_readers.py use no code of toushi's. Further arguments choose the files whose
paths contain them.
"""

import re
import tarfile
import tempfile
import traceback
from collections import Counter, defaultdict
from pathlib import Path

import regex
from common import parser
from document_readers import DIRECTIVE, READERS, is_accepted

from toushi import InputError
from toushi.documents import open_document
from toushi.documents.accounting import render_and_account
from toushi.errors import EncodingError
from toushi.messages import muted

TAG = re.compile(r"(</?g\d+>|<x\d+/>)")
YI = "\ua016-\ua48c"
SOURCE_LETTER = regex.compile(rf"[^\P{{L}}{YI}]")
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"  # each such character counts as a word
SOURCE_WORD = regex.compile(rf"(?=\p{{L}})[{UNSPACED}]|[^\P{{L}}{YI}{UNSPACED}]+")


def disguise(text):
    return SOURCE_LETTER.sub(lambda letter: chr(0xA016 + ord(letter[0]) % 1100), text)


def translate(text, has_directives):
    """Tags and their words move together, as a model's do. A catalogue's %s stays."""
    if has_directives:
        parts = re.split(f"({TAG.pattern[1:-1]}|{DIRECTIVE})", text)
        return "".join(part if n % 2 else disguise(part) for n, part in enumerate(parts))
    groups, depth = [], 0
    for part in filter(None, TAG.split(text)):
        if not depth:
            groups.append("")
        is_tag = TAG.fullmatch(part)
        groups[-1] += part if is_tag else disguise(part)
        depth += {"g": 1, "/": -1, "x": 0}[part[1]] if is_tag else 0
    return "".join(reversed(groups))


def read_archive(path):
    """Yield each file's name and content. The manuals come translated, and lose their targets."""
    with tarfile.open(path) as archive:
        contents = {Path(x.name): archive.extractfile(x).read() for x in archive if x.isfile()}
    for name, content in sorted(contents.items()):
        is_manual = name.parent.name == "manuals"
        yield name, re.sub(rb"(?s)<target[ >].*?</target>", b"", content) if is_manual else content


def open_as_a_user_would(path):
    """Name the encoding if toushi asks for it."""
    try:
        return open_document(path), None
    except EncodingError:
        encoding = "utf-16" if path.read_bytes()[:2] in (b"\xff\xfe", b"\xfe\xff") else "cp1252"
        return open_document(path, encoding), encoding


def count_words(texts):
    return Counter(word for text in texts for word in SOURCE_WORD.findall(text))


def count_contents(units):
    """A unit and its translation have the same letters, once all are disguised."""
    letters = ((x.place, regex.findall(f"[{YI}]", disguise(x.text))) for x in units)
    return Counter((place, "".join(sorted(found))) for place, found in letters if found)


def measure_file(path, name):
    """Return the counts for one file, and print what is wrong with it."""
    read = READERS[path.suffix]
    try:
        document, encoding = open_as_a_user_would(path)
    except InputError as error:
        try:
            read(path.read_bytes(), None)
        except SyntaxError as fault:
            print(f"{name}: refused, and the other reader refuses it too: {fault}")
            return Counter(invalid=1)
        print(f"{name}: REFUSED: {error}")
        return Counter(refused=1)
    translations = [translate(x.text, path.suffix == ".po") for x in document.segments]
    account = render_and_account(document, translations)
    before = read(path.read_bytes(), encoding)
    after = read(account.rendering.content, "utf-8")

    # Whether a unit is to be translated is the source's to say: a filled target looks finished.
    fixed = count_words(unit.text for unit in before if not unit.is_translatable)
    words = count_words(unit.text for unit in before if unit.is_translatable)
    remaining = count_words(unit.text for unit in after) - fixed
    faults = {
        "unlisted": [*(remaining - count_words(x.text for x in account.left)).elements()],
        "misplaced": [place for place, _ in count_contents(before) - count_contents(after)],
        "empty": [x.place for x in document.segments if not TAG.sub("", x.text).strip()],
        "reported": [*account.rendering.refused, *account.rendering.notices, *account.damaged],
    }
    if is_accepted(path.read_bytes(), path.suffix):
        faults["broken"] = [] if is_accepted(account.rendering.content, path.suffix) else ["file"]
    for kind, found in faults.items():
        if found:
            print(f"{name}: {len(found)} {kind}: {found[:6]}")
    counts = Counter({kind: len(found) for kind, found in faults.items()})
    counts.update(segments=len(translations), words=words.total(), left=remaining.total())
    counts.update(encoding=int(bool(encoding)))
    for entry in account.left:
        REASONS[entry.reason] += count_words([entry.text]).total()
    return counts


def print_table(totals):
    columns = ["files", "crashed", "refused", "invalid", "encoding", "broken", "segments"]
    columns += ["empty", "misplaced", "reported", "words", "left", "unlisted"]
    print(f"\n{'':9}", *(f"{column:>9}" for column in columns), "translated")
    for name, counts in [*totals.items(), ("all", sum(totals.values(), Counter()))]:
        share = 1 - counts["left"] / max(counts["words"], 1)
        print(f"{name:9}", *(f"{counts[column]:9,}" for column in columns), f"{share:10.1%}")
    print("\nThe words that toushi lists, translatable or not:")
    for reason, count in REASONS.most_common():
        print(f"{count:9,}  {reason}")


REASONS = Counter()
arguments = parser(__doc__)
arguments.add_argument("chosen", nargs="*")
options = arguments.parse_args()
totals = defaultdict(Counter)
with tempfile.TemporaryDirectory() as folder, muted():
    for name, content in read_archive(options.data / "documents.tar.gz"):
        if any(word in str(name) for word in options.chosen or [""]):
            path = Path(folder, name.name)
            path.write_bytes(content)
            totals[name.parent.name]["files"] += 1
            try:
                totals[name.parent.name].update(measure_file(path, name))
            except Exception:
                print(f"{name}: CRASHED\n{traceback.format_exc(-3)}")
                totals[name.parent.name]["crashed"] += 1
print_table(totals)
