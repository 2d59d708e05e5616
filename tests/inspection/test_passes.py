"""Predictions for which the model runs several times, or not at all."""

import pytest
import torch
from samples import write_pairs

from toushi.tasks.explanation import MAX_PASSES


def rows_of(page, table):
    return [row.locator("td").all_inner_texts() for row in page.locator(f"{table} tr").all()[1:]]


def test_each_sentence_can_be_chosen(translator, tmp_path, open_page):
    sentences = ["我有37只猫。", "我爱吃苹果。"]
    translator.inspect("".join(sentences), tmp_path / "page.html", lang="en")
    page = open_page(tmp_path / "page.html", 375)
    for number, sentence in enumerate(sentences):
        button = page.locator("#passes button").nth(number)
        button.click()
        alone = translator.explain(sentence)
        assert button.inner_text() == f"{sentence} → {translator.predict(sentence)[0]}"
        assert page.locator("#tokens button").all_inner_texts() == [x.chosen for x in alone.steps]
        keys = page.locator("#step-looked .tokens").first.locator("span").all_inner_texts()
        assert keys == alone.labels["encoder"]
        assert page.locator(".save").count() == page.locator("figure").count()
    assert rows_of(page, "#transfers") == [["37", "37", "Copied from the input", "⟨number⟩"]]
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_only_a_page_with_brackets_explains_them(translator):
    assert "⟨brackets⟩ tells" in read_main(translator.inspect("我有37只猫。"))
    copied = read_main(translator.inspect("https://example.org/a"))
    assert ("Copied from the input" in copied, "⟨" in copied) == (True, False)
    assert "not calibrated" not in copied


def read_main(page):
    return page.html.partition("<script>")[0]


def test_the_page_has_the_notices_and_the_confidence_of_predict(translator, tmp_path, open_page):
    text = "This is not Chinese."
    (prediction,) = translator.predictions([[text]])
    translator.inspect(text, tmp_path / "page.html", lang="en")
    page = open_page(tmp_path / "page.html")
    assert f"{prediction.notices[0]}." in page.locator(".notice").all_inner_texts()
    assert page.inner_text("#confidence") == f"{prediction.details['confidence']:.0%}"


def test_the_page_says_what_was_looked_up(translator, tmp_path, open_page):
    memory = write_pairs(tmp_path / "memory.tsv", [("我爱吃苹果。", "Apples are my joy.")])
    glossary = write_pairs(tmp_path / "terms.tsv", [("猫", "moggy")])
    options = {"memory": memory, "glossary": glossary, "lang": "en"}
    remembered = ["我爱吃苹果。", "Apples are my joy.", "The translation memory", "nothing"]

    translator.inspect("我爱吃苹果。我有一只猫。", tmp_path / "page.html", **options)
    page = open_page(tmp_path / "page.html")
    assert rows_of(page, "#transfers") == [remembered, ["猫", "moggy", "The glossary", "⟨term⟩"]]

    translator.inspect("我爱吃苹果。", tmp_path / "page.html", **options)
    page = open_page(tmp_path / "page.html")
    assert rows_of(page, "#transfers") == [remembered]
    assert "never sees this input" in page.inner_text(".notice")


def test_an_input_that_is_only_copied_has_a_page_and_no_trace(translator, cli):
    address = "https://example.org/a"
    assert [x[:3] for x in translator.explain(address).transfers] == [("copied", address, address)]
    refused = cli("trace", translator.path, address)
    assert (refused.code, "never sees this input" in refused.err) == (2, True)


def test_too_many_sentences_are_capped_and_the_output_is_whole(translator):
    text = "我有一只猫。" * (MAX_PASSES + 1)
    explanation = translator.explain(text)
    assert [explanation.output] == translator.predict(text)
    assert len(explanation.passes) == MAX_PASSES
    assert f"Only {MAX_PASSES} of the {MAX_PASSES + 1} sentences" in explanation.notices[0]


@pytest.mark.slow
def test_a_tagger_shows_every_word_of_a_long_text(run_of, tmp_path, open_page):
    run = run_of("tag")[0]
    text = "meet may in Paris we may go go " * 25
    (tags,) = run.predict([text])
    run.inspect(text, tmp_path / "page.html")
    page = open_page(tmp_path / "page.html")
    steps = []
    for button in page.locator("#passes button").all():
        button.click()
        steps += page.locator("#tokens button").all_inner_texts()
    assert steps == [f"{word} → {tag}" for word, tag in zip(text.split(), tags, strict=True)]
    assert page.inner_text("#output").split() == tags
    assert page.locator(".notice:visible").count() == 0


def test_each_token_past_the_context_has_the_probability_that_wrote_it(run_of):
    run = run_of("lm")[0]
    options = {"max_new_tokens": 400, "seed": 3}
    explanation = run.explain("我有", **options)
    logits = []
    with run.model.output.register_forward_hook(lambda _, __, x: logits.append(x.flatten(0, -2))):
        run.predict("我有", **options)
    steps = [step for one in explanation.passes for step in one.steps]
    assert len(explanation.passes) > 1
    assert len(steps) == len(logits) == 400
    wanted = [torch.softmax(x[-1], 0)[s.number].item() for x, s in zip(logits, steps, strict=True)]
    assert [step.probability for step in steps] == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize("task", ["lm", "chat"])
def test_a_model_that_sampled_says_so_and_shows_an_unlikely_token(
    task, run_of, tmp_path, open_page
):
    run = run_of(task)[0]
    options = {"max_new_tokens": 12, "temperature": 5, "seed": 2}
    steps = run.explain("我有", **options).steps
    run.inspect("我有", tmp_path / "page.html", **options)
    page = open_page(tmp_path / "page.html")
    assert "--temperature 5 --seed 2" in page.inner_text("#sampled")
    shown = page.locator("#tokens small").all_inner_texts()
    percentages = [float(text.strip("<%")) for text in shown]
    assert percentages == pytest.approx([100 * step.probability for step in steps], abs=0.11)
    rare = next(n for n, step in enumerate(steps) if step.chosen not in dict(step.alternatives))
    page.locator("#tokens button").nth(rare).click()
    assert page.inner_text("#alternatives .chosen th") == steps[rare].chosen
    assert 'id="sampled"' not in run.inspect("我有", max_new_tokens=2, temperature=0).html


@pytest.mark.parametrize(
    ("task", "number", "options"), [("chat", 0, {"max_new_tokens": 1}), ("image-text", 2, {})]
)
def test_other_tasks_have_the_notices_of_predict_too(task, number, options, run_of):
    run, case = run_of(task)
    (prediction,) = run.predictions([[case.inputs[number]]], **options)
    assert f"{prediction.notices[0]}." in run.explain(case.inputs[number], **options).notices
