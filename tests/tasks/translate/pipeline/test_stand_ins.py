"""What an imported model reads in place of slots, and what becomes of its output."""

import string
from types import SimpleNamespace

import pytest
import torch

from toushi.decoding.search import beam_search, greedy_search
from toushi.tasks.translate.inference.stand_in_constraint import HasStandIns
from toushi.tasks.translate.pipeline.conventions import Conventions
from toushi.tasks.translate.pipeline.joining import join_parts
from toushi.tasks.translate.pipeline.normalise import unfold_punctuation
from toushi.tasks.translate.pipeline.segmenter import Segmenter
from toushi.tasks.translate.pipeline.spans import SpanFinder
from toushi.tasks.translate.pipeline.stand_ins import StandIns

CONVENTIONS = Conventions(["LATIN"], False, has_slots=True, has_stand_ins=True)
PIECES = [*string.ascii_letters, *string.digits, *".,:!?()$'\""]
SEGMENTER = Segmenter(SpanFinder(CONVENTIONS, PIECES), len, 500)


def translate(text, model):
    """Return what the model reads, and the finished output."""
    parts = SEGMENTER(text)
    (segment,) = parts.segments
    stand_ins = StandIns(segment.source)
    read = stand_ins.insert(segment.source)
    return read, join_parts(parts, [stand_ins.restore(model(read))], CONVENTIONS)


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("Copy %s to {folder} now.", "Copy X to Y now."),
        ("Move %s along the X axis.", "Move Y along the X axis."),
        ("Only %d of 37 are {count} days old.", "Only 47 of 37 are 57 days old."),
        ("Ask {country} for '%s' in %d ms.", "Ask X for 'Y' in 37 ms."),
        ("It costs $1,250.50 at 14:35.", "It costs $1,250.50 at 14:35."),
        ("One line<br/>and 😀 more.", "One line (X) and (Y) more."),
        ("Click <b>here</b> (now 😀).", "Click (X) here (Y) (now (Z))."),
        ("From Łódź to 北京 if a < b.", "From X to Y if a (Z) b."),
        ("Wait %dms or {delay}s.", "Wait 37ms or X s."),
        ("Pay ₹5 for it…", "Pay X for it…"),
    ],
)
def test_a_model_that_copies_its_input_gives_the_text_back(text, read):
    assert translate(text, str) == (read, text)


@pytest.mark.parametrize(
    ("written", "output"),
    [
        ("Nach Y wird X kopiert.", "Nach {b} wird {a} kopiert."),
        ("Xaver kopiert X in Y-Ordner.", "Xaver kopiert {a} in {b}-Ordner."),
        ("把X复制到Y,好吗?", "把{a}复制到{b}，好吗？"),
        ("Kopiere X", "Kopiere {a} {b}"),
    ],
)
def test_each_span_comes_back_once(written, output):
    assert translate("Copy {a} to {b}.", lambda _: written)[1] == output


@pytest.mark.parametrize(
    ("written", "output"), [("Nach 37 ms.", "Nach %dms."), ("Nach 37 msec.", "Nach %d msec.")]
)
def test_a_unit_stays_joined_to_its_placeholder_unless_it_is_translated(written, output):
    assert translate("After %dms.", lambda _: written)[1] == output


@pytest.mark.parametrize(
    ("folded", "unfolded"),
    [
        ("你好,世界! 真的吗?", "你好，世界！真的吗？"),
        ("共1,000个,在9:30开始 (可选): a, b", "共1,000个，在9:30开始（可选）：a, b"),
        ("打开 file(s), 然后......", "打开 file(s)，然后……"),
        ("见http://a.b/c?d=1;谢谢", "见http://a.b/c?d=1；谢谢"),
        ("안녕, 세상! Grüße, Welt?", "안녕, 세상! Grüße, Welt?"),
    ],
)
def test_chinese_gets_its_own_punctuation_back(folded, unfolded):
    assert unfold_punctuation(folded) == unfolded


class Table:
    """A model whose next token depends on the last alone. Token 0 is the start and the end."""

    def __init__(self, probabilities):
        self.scores = (torch.tensor(probabilities) + 1e-9).log()

    def advance(self, tokens):
        return self.scores[tokens[:, -1]]

    def select(self, rows, inputs):
        pass


def test_the_search_prefers_an_unlikely_output_that_has_the_stand_in():
    pieces = [b"", b" X", b"aver", b" ok"]
    tokenizer = SimpleNamespace(piece_bytes=pieces, end=0)
    vocabulary = SimpleNamespace(tokenizer=tokenizer, pieces=range(4))
    model = Table([[0, 0.3, 0, 0.7], [0, 0, 0.8, 0.2], [1, 0, 0, 0], [1, 0, 0, 0]])
    given = torch.zeros(2, 1, dtype=torch.long), torch.tensor([9, 9]), 0

    found = beam_search(HasStandIns(model, [[], ["X"]], vocabulary), *given, beam=3)
    assert [best.tokens for best, *_ in found] == [[3], [1, 3]]
    # Without another way, it ends where the model would.
    found = greedy_search(HasStandIns(model, [[], ["X"]], vocabulary), *given)
    assert [best.tokens for best in found] == [[3], [3]]
