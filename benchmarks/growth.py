"""How CPU time grows with ten times the input. Linear growth gives a ratio near 10.

Arguments choose the cases whose names contain them.
"""

import shutil
import sys
import tempfile
import time
import zipfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import toushi
from toushi.documents import open_document
from toushi.documents.accounting import render_and_account
from toushi.tasks.chat.conversations import read_conversations

SIZE = 1000
RUNS = Path(__file__).parents[1] / "tests/released/format-3"
XLIFF = '<xliff><file><trans-unit id="1"><source>{}</source></trans-unit></file></xliff>'
WORD = '<w:document xmlns:w="w"><w:p>{}</w:p></w:document>'
RUN = "<w:r><w:rPr>{}</w:rPr><w:t>a </w:t></w:r>"
FIELD = (
    '<w:r><w:fldChar w:fldCharType="begin"/><w:instrText>REF a</w:instrText>'
    '<w:fldChar w:fldCharType="separate"/></w:r>'
)
DOCUMENTS = {
    "unclosed font.html": lambda n: "<font>a<br>" * n,
    "nested span.html": lambda n: "<span>a " * n + "</span>" * n,
    "nested in code.html": lambda n: "<code>" + "<b>a" * n + "</i>" * n,
    "unfinished tag.html": lambda n: "a <b " * n,
    "unfinished comment.html": lambda n: "a <!-- >" * n,
    "reopened bold.html": lambda n: "".join(f"<p><b id={number}>a" for number in range(n)),
    "unfinished template.html": lambda n: "a {{ {% <% <title/>" * n,
    "pictures.md": lambda n: "![a](b 'a') *a* <b>a</b> " * n,
    "links to headings.md": lambda n: "# a\n[a](#a-1)\n" * n,
    "unclosed shortcode.md": lambda n: "{{< code >}}\na \\begin{a} \\( {{\n\n" * n,
    "unclosed code.md": lambda n: "a <code> " * n,
    "brackets.md": lambda n: "[" * n,
    "unclosed formula.md": lambda n: "a \\[ {% [^" * n,
    "wrapped.txt": lambda n: f"{'word ' * 12}\n" * n,
    "speakers.srt": lambda n: "0:1 --> 0:2\n" + "<i>-a " * n + "\n-a" * n,
    "blank lines.srt": lambda n: "0:1 --> 0:2\n" + " \n" * n + "a {\\ <a" * n,
    "long message.po": lambda n: "#, c-format\n" * n + 'msgid ""' + '\n"a %s\\a"' * n + 'msgstr ""',
    "many g.xlf": lambda n: XLIFF.format("<g>a</g> " * n),
    "many bx.xlf": lambda n: XLIFF.format("<bx/>a " * n),
    "many segments.xlf": lambda n: XLIFF.format('<mrk mtype="seg">a</mrk> ' * n),
    "many formats.docx": lambda n: (RUN.format("") + RUN.format("<w:b/>")) * n,
    "open fields.docx": lambda n: (RUN.format("") + FIELD) * n,
}
TEXTS = {
    "slashes": lambda n: "a/" * n,
    "terms": lambda n: "我有一只猫。" * n,
    "terms and numbers": lambda n: "我有25只猫。" * n,
    "tags": lambda n: "<b>猫<i>" * n,
    "pairs of tags": lambda n: "我有一只<b>猫</b>。" * n,
    "pairs of tags, nested": lambda n: "<b>我有猫。" * n + "</b>" * n,
}


def rewrite_document(name, size):
    path = scratch / name
    if path.suffix == ".docx":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("word/document.xml", WORD.format(DOCUMENTS[name](size)))
    else:
        path.write_text(DOCUMENTS[name](size), "utf-8")
    document = open_document(path)
    render_and_account(document, [x.text.replace("a", "b") + "." for x in document.segments])


def translate_text(name, size):
    translator.predict([TEXTS[name](size)], beam=1, glossary=str(scratch / "terms.csv"))


def encode_conversation(size):
    turns = '{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}'
    path = scratch / "chat.jsonl"
    path.write_text(f"[{turns}]\n[{', '.join([turns] * (size // 10))}]\n")
    chat._task._encoder.examples(read_conversations([path], None), 64, training=True)


def measure_seconds(work, size):
    start = time.process_time()
    with suppress(toushi.InputError):  # a quick refusal at a stated limit is a right result too
        work(size)
    return time.process_time() - start


cases = {name: partial(rewrite_document, name) for name in DOCUMENTS}
cases |= {name: partial(translate_text, name) for name in TEXTS}
cases["conversation"] = encode_conversation
with tempfile.TemporaryDirectory() as folder:
    scratch = Path(folder)
    (scratch / "terms.csv").write_text("source,target\n猫,kitten\n", "utf-8")
    translator = toushi.load(shutil.copytree(RUNS / "translate", scratch / "translate"))
    chat = toushi.load(shutil.copytree(RUNS / "chat", scratch / "chat"))
    for name, work in cases.items():
        if any(part in name for part in sys.argv[1:] or [""]):
            measure_seconds(work, 10)  # imports and caches
            small, large = (measure_seconds(work, size) for size in (SIZE, 10 * SIZE))
            print(f"{name:24} {small:6.3f} s {large:7.3f} s  ratio {large / small:.0f}", flush=True)
