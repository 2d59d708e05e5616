"""What the model learns of a correction must give that correction back through the pipeline."""

import pytest

from toushi.tasks.translate.learning.segments import cut_correction
from toushi.tasks.translate.pipeline.conventions import Conventions
from toushi.tasks.translate.pipeline.joining import join_parts
from toushi.tasks.translate.pipeline.segmenter import Segmenter
from toushi.tasks.translate.pipeline.spans import SpanFinder


def make_segmenter(**changes):
    conventions = Conventions(["LATIN"], cjk_target=True, **{"has_slots": True} | changes)
    return Segmenter(SpanFinder(conventions, []), len, 256)


@pytest.mark.parametrize("settings", [{}, {"longest": 30}, {"full_stop": "."}])
@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("Open the file", "打开文件"),
        ("Copy %s to port 8080.", "把 %s 复制到端口 8080。"),
        ("Stop. Then open the second file again.", "停止。然后再次打开第二个文件。"),
        (
            "If the disk is nearly full, delete the oldest files.",
            "如果磁盘快满了，删除最旧的文件。",
        ),
        ("- Save the file.", "- 保存文件。"),
        ("Name\tSize of the file", "名称\t文件的大小"),
        ("-q,  --quiet  print nothing", "-q,  --quiet  不输出"),
        ('"Wait here. Do not move."', '"在这里等。不要动。"'),
    ],
)
def test_the_segments_join_into_the_correction(source, target, settings):
    segmenter = make_segmenter(**settings)
    parts = segmenter(source)
    sources, targets = zip(*cut_correction(source, target, segmenter), strict=True)
    assert [*sources] == [segment.source for segment in parts.segments]
    assert join_parts(parts, targets, segmenter.conventions) == target


def test_pairs_of_tags_are_left_out_as_the_translator_leaves_them_out():
    pairs = cut_correction("Open <b>the file</b> now", "现在打开<b>文件</b>", make_segmenter())
    assert pairs == [("Open the file now", "现在打开文件")]


def test_a_target_that_cannot_be_cut_is_learned_whole():
    source = "Stop. Open the file."
    assert cut_correction(source, "停下来打开文件", make_segmenter()) == [
        (source, "停下来打开文件")
    ]


def test_each_branch_of_a_message_is_a_pair():
    source = "{x, select, a {Open} other {Close}}"
    pairs = cut_correction(source, "{x, select, a {打开} other {关闭}}", make_segmenter())
    assert pairs == [("Open", "打开"), ("Close", "关闭")]
    assert cut_correction(source, "打开或关闭", make_segmenter()) == []
