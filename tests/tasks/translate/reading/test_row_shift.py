import json
from itertools import pairwise
from operator import itemgetter

import pytest
from samples import grammar_pairs, write_pairs

from toushi.tasks import settings_for
from toushi.tasks.sizing import Budget
from toushi.tasks.translate.migrations import migrate_files
from toushi.tasks.translate.reading import row_shift
from toushi.tasks.translate.reading.corpus import read_corpus
from toushi.tasks.translate.task import Translate

PAIRS = grammar_pairs()[:800]


def shift_targets(pairs, start, stop, offset):
    shifted = [(pairs[i][0], pairs[i - offset][1]) for i in range(start, stop)]
    return [*pairs[:start], *shifted, *pairs[stop:]]


def read(*paths):
    return read_corpus(paths, None, [], 256, None, None, checks_alignment=True)


def test_every_stretch_is_left_out_and_named(tmp_path, capsys):
    pairs = shift_targets(shift_targets(PAIRS, 100, 220, 1), 500, 620, -2)
    corpus = read(write_pairs(tmp_path / "a.tsv", pairs))
    first, second = corpus.left_out
    ends = [first.first, first.last, second.first, second.last]
    assert ends == pytest.approx([101, 220, 501, 620], abs=10)
    assert {pair[:2] for pair in corpus} <= {*PAIRS}
    assert len(corpus) == len([*corpus]) == 800 - first.pairs - second.pairs
    assert "{}-{}, {}-{} (".format(*ends) in capsys.readouterr().err


def test_a_stretch_has_its_own_lines_in_each_file(tmp_path):
    pairs = shift_targets(PAIRS, 300, 500, 1)
    a = write_pairs(tmp_path / "a.tsv", pairs[:400])
    b = write_pairs(tmp_path / "b.tsv", [("source", "target"), *pairs[400:]])
    in_a, in_b = read(a, b).left_out
    assert (in_a.path, in_a.last, in_b.path, in_b.first) == (str(a), 400, str(b), 2)


def test_a_stretch_goes_on_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(row_shift, "_BLOCK", 400)
    (lines,) = read(write_pairs(tmp_path / "a.tsv", shift_targets(PAIRS, 280, 520, 1))).left_out
    assert [lines.first, lines.last] == pytest.approx([281, 520], abs=15)


def test_data_that_is_mostly_shifted_is_kept_with_a_warning(tmp_path, capsys):
    corpus = read(write_pairs(tmp_path / "a.tsv", shift_targets(PAIRS, 200, 800, 1)))
    assert len([*corpus]) == 800
    assert corpus.shift.line == pytest.approx(201, abs=10)
    assert "too many to leave out" in capsys.readouterr().err


@pytest.mark.parametrize("key", [itemgetter(0), itemgetter(1), lambda pair: len(pair[1])])
def test_sorted_pairs_are_not_shifted(tmp_path, key):
    pairs = sorted(grammar_pairs(), key=key)
    assert len(read(write_pairs(tmp_path / "a.tsv", pairs))) == len(pairs)


def test_a_dialogue_is_not_shifted(tmp_path):
    corpus = read(write_pairs(tmp_path / "a.tsv", pairwise(target for _, target in PAIRS)))
    assert not corpus.left_out
    assert not corpus.shift


def test_test_data_and_runs_of_an_older_format_keep_every_pair(tmp_path):
    data = write_pairs(tmp_path / "a.tsv", shift_targets(PAIRS, 100, 220, 1))
    task = Translate(settings_for(Translate, "train", {}))
    task.fit(task.read([data], None), Budget(steps=1))
    assert len(task.read([data], None)) < 700
    assert len(task.read([data], None, training=False)) == 800

    files = task.files()
    values = json.loads(files["task.json"])
    del values["keeps_shifted_pairs"]
    files["task.json"] = json.dumps(values).encode()
    files |= migrate_files(files.get)
    task.restore(files.get)
    assert len(task.read([data], None)) == 800
    task.inherit(files.get)
    assert len(task.read([data], None)) < 700
