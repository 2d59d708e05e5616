"""Learning one correction at a time, as a server does."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from samples import grammar_pairs, snapshot, write_pairs

import toushi

CAT = "我有一只猫。"


def finish(learner):
    while learner.step():
        pass


def test_a_snapshot_has_the_last_correction_and_the_run_stays_as_it_was(translator, tmp_path):
    files = snapshot(translator.path)
    memory = write_pairs(tmp_path / "memory.tsv", [("他有两只狗。", "From the memory.")])
    first = translator.predictor(memory=memory, beam=2)
    memory.unlink()
    learner = translator.learner()
    assert not learner.step()
    learner.add([(CAT, "I have a tom."), (" ", "blank"), (CAT, "I own a cat.")])
    early = learner.snapshot(first)
    with ThreadPoolExecutor(1) as pool, torch.inference_mode():
        pool.submit(finish, learner).result()
    late = learner.snapshot(early)
    assert [x.output for x in late([CAT, "他有两只狗。"])] == ["I own a cat.", "From the memory."]
    assert late.options.beam == 2
    assert early(CAT)[0].output == first(CAT)[0].output == "I have a cat."
    assert snapshot(translator.path) == files


@pytest.mark.slow
def test_a_correction_that_was_learned_can_be_taken_back(translator):
    learner = translator.learner()
    others = ["他买了一只猫。", "她有一只猫。"]
    for word in ("kitten", "cat"):
        learner.add([(CAT, f"I have a {word}."), ("你想要一只猫。", f"You want a {word}.")])
        finish(learner)
        predictor = learner.snapshot(translator.predictor())
        assert predictor(CAT)[0].output == f"I have a {word}."
        assert [word in x.output for x in predictor(others)] == [True, True]


@pytest.mark.slow
def test_answers_stay_right_while_another_thread_learns(translator):
    learner = translator.learner()
    learner.add(
        [(f"我有一只{x}。", f"I have a {y}.") for x, y in (("鳄", "croc"), ("鹅", "góose"))]
    )
    sources = [source for source, _ in grammar_pairs()[:5]]
    expected = translator.predict(sources)
    predictor = translator.predictor()
    with ThreadPoolExecutor(1) as pool:
        learning = pool.submit(finish, learner)
        for _ in range(5):
            predictor = learner.snapshot(predictor)
            assert len(predictor("我有一只鳄。")) == 1
            assert translator.predict(sources) == expected
        learning.result()
    assert learner.snapshot(predictor)("我有一只鹅。")[0].output == "I have a góose."


@pytest.mark.slow
def test_hundreds_at_once_teach_a_term_in_few_steps(translator):
    pairs = [(a, b.replace("coffee", "mocha")) for a, b in grammar_pairs()[:700]]
    learner = translator.learner()
    learner.add(pairs[200:])
    for _ in range(30):
        learner.step()
    sources, targets = zip(*(pair for pair in pairs[:200] if "drink" in pair[1]), strict=True)
    outputs = [x.output for x in learner.snapshot(translator.predictor(beam=1))(sources)]
    assert sum(map(str.__eq__, outputs, targets)) >= 0.9 * len(targets)


def test_another_task_is_refused(run_of):
    with pytest.raises(toushi.InputError, match="a 'translate' run can"):
        run_of("tag")[0].learner()
