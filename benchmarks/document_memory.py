"""The memory that a document at its limit takes, for the costliest shapes of each format.

Each is opened in a new process, at a tenth of its limits, and the growth is multiplied by ten.
`--full` opens it at the limits. Other arguments choose the cases whose names contain them.
"""

import multiprocessing
import re
import resource
import sys
import tempfile
import zipfile
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path

from toushi.documents import format_of, open_document
from toushi.documents.accounting import render_and_account
from toushi.documents.limits import LIMITS

XLIFF = "<xliff><file>{}</file></xliff>"
UNIT = "<trans-unit><source>{}</source></trans-unit>"
WORD = '<w:document xmlns:w="w">{}</w:document>'
RUN = "<w:p><w:r><w:t>{}</w:t></w:r></w:p>"
TEXT = "<w:t>{}</w:t>"
CUE = "0:1 --> 0:2\n{}\n\n"
# The file around the content, the part that is repeated, and a segment for the rest of the size.
CASES = {
    "lines.txt": ("{}", "ab\n", "{}\n"),
    "table.html": ("<table>{}", "<td>ab", "<p>{}"),
    "tags.html": ("{}", "<b>ab", "<p>{}"),
    "table.md": ("|a|b|c|\n|-|-|-|\n{}", "ab|ab|ab\n", "\n{}\n"),
    "headings.md": ("{}", "# ab\n", "\n{}\n"),
    "emphasis.md": ("{}", "*ab* ", "\n\n{}"),
    "speakers.srt": ("0:1 --> 0:2\n{}", "-ab\n", CUE),
    "messages.po": ("{}", 'msgid "ab"\nmsgstr ""\n', 'msgid "{}"\nmsgstr ""\n'),
    "units.xlf": (XLIFF, UNIT.format("ab"), UNIT),
    "tags.xlf": (XLIFF, UNIT.format("<x/>ab" * 1000), UNIT),
    "paragraphs.docx": (WORD, RUN.format("ab"), RUN),
    "breaks.docx": (WORD, f"<w:p><w:r><w:t>ab</w:t>{'<w:br/>' * 1000}</w:r></w:p>", RUN),
    "tabs.docx": (WORD.format("<w:p><w:r>{}</w:r></w:p>"), "<w:t>ab</w:t><w:tab/>", TEXT),
    "symbols.docx": (WORD.format("<w:p><w:r>{}</w:r></w:p>"), "<w:sym/>", TEXT),
}


def write_document(path, share):
    """Reach both limits. One emoji makes Python keep a whole string at four bytes a character."""
    frame, part, segment = CASES[path.name]
    limit = LIMITS[format_of(path)]
    marks_in_part = len(re.findall(limit.mark_pattern, part.encode()))
    content = part * (int(limit.marks * share - 100) // marks_in_part)
    rest = int(limit.mebibytes * 2**20 * share) - len(content) - 1000
    content = frame.format(content + segment.format("😀" + "ab " * (rest // 12)) * 4)
    if path.suffix == ".docx":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("word/document.xml", content)
    else:
        path.write_text(content, "utf-8")


def measure_megabytes(path):
    import_module(f"toushi.documents.{format_of(path)}")
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    document = open_document(path)
    opened = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    render_and_account(document, [x.text.replace("ab", "ac") for x in document.segments])
    finished = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return [(peak - before) * 1024 / 1e6 for peak in (opened, finished)]


def run_in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(function, *arguments).result()


share = 1 if "--full" in sys.argv else 0.1
chosen = [word for word in sys.argv[1:] if word != "--full"] or [""]
with tempfile.TemporaryDirectory() as folder:
    for name in CASES:
        if any(word in name for word in chosen):
            run_in_new_process(write_document, Path(folder, name), share)
            peaks = run_in_new_process(measure_megabytes, Path(folder, name))
            opened, finished = (f"{megabytes / share:6,.0f} MB" for megabytes in peaks)
            print(f"{name:16} {opened} to open, {finished} to write and check", flush=True)
