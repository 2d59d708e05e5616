"""Tiny Marian models, against transformers."""

import json
import re
import subprocess
import sys

import ctranslate2
import pytest
import torch
from marians import new_marian
from samples import grammar_pairs, write_pairs

import toushi
from toushi.decoding.search import Hypothesis
from toushi.tasks.translate.inference.search import Searcher, SegmentResult
from toushi.tasks.translate.pipeline.slots import MATCH

pytestmark = pytest.mark.filterwarnings("ignore:Recommended")
SOURCES = ["我有一只猫。", ">>eng<< 他们明天会在鱻喝咖啡。"]
UNLIKE = {"decoder_layers": 1, "decoder_attention_heads": 2, "decoder_ffn_dim": 8}
UNLIKE |= {"scale_embedding": False, "activation_function": "relu"}


def saved(folder, half=False, **options):
    model, tokenizer = new_marian(folder, grammar_pairs()[:300], 120, [">>eng<<"], **options)
    for name, weight in model.eval().requires_grad_(False).state_dict().items():
        weight += 0 if "positions" in name else 0.1 * torch.randn_like(weight)
    model.save_pretrained(folder)
    if half:
        (folder / "model.safetensors").unlink()
        torch.save(model.half().state_dict(), folder / "pytorch_model.bin")
    return model.float(), tokenizer


@pytest.mark.parametrize("options", [{}, UNLIKE, {"half": True}, {"tie_word_embeddings": False}])
def test_it_has_the_same_logits_and_the_same_greedy_text(tmp_path, options):
    theirs, tokenizer = saved(tmp_path / "theirs", **options)
    run = toushi.import_model(tmp_path / "theirs", out=tmp_path / "run")
    given = tokenizer(SOURCES, padding=True, return_tensors="pt")
    target = torch.tensor([[tokenizer.pad_token_id, 5, 6]] * 2)
    wanted = theirs(**given, decoder_input_ids=target).logits
    ours = run.model(given.input_ids, target).detach()
    torch.testing.assert_close(ours, wanted, atol=1e-4, rtol=0)

    banned = [[tokenizer.pad_token_id]]
    written = theirs.generate(**given, max_new_tokens=8, num_beams=1, bad_words_ids=banned)
    texts = tokenizer.batch_decode(written, skip_special_tokens=True)
    assert all(map(str.startswith, run.predict(SOURCES, beam=1, raw=True), texts))
    assert all(texts)
    assert run.info.languages == ("zh", "en")

    run.export(tmp_path / "out")
    source, names = tokenizer.tokenize(SOURCES[0]), tokenizer.convert_ids_to_tokens([5, 6])
    (scored,) = ctranslate2.Translator(str(tmp_path / "out")).score_batch([source], [names])
    wanted[..., [tokenizer.pad_token_id, tokenizer.unk_token_id]] = -torch.inf
    expected = wanted[0].log_softmax(-1)[range(3), [5, 6, 0]].tolist()
    assert scored.log_probs == pytest.approx(expected, abs=1e-3)


@pytest.fixture
def imported(tmp_path):
    saved(tmp_path / "theirs")
    return toushi.import_model(tmp_path / "theirs", out=tmp_path / "start")


def test_even_random_weights_lose_no_span_or_term(imported, tmp_path):
    glossary = write_pairs(tmp_path / "terms.tsv", [("猫", "moggy")])
    (found,) = imported.predictions([["我有37只猫%s。"]], glossary=glossary)
    assert [found.output.count(kept) for kept in ("37", "moggy", "%s")] == [1, 1, 1]
    assert found.confidence <= 0.2
    assert found.details["confidence_calibrated"] is False
    page = imported.inspect("我有37只猫。", beam=1).html.partition("<script>")[0]
    assert ("not calibrated" in page, "Copied from" in page, "⟨" in page) == (True, True, False)


def test_a_language_code_goes_before_every_sentence(imported):
    segments = imported._task.preprocessor.segmenter(">>eng<< 我有猫。你有狗。").segments
    assert [segment.source for segment in segments] == [">>eng<< 我有猫。", ">>eng<< 你有狗。"]
    assert ">>eng<<" in imported.explain(SOURCES[1]).labels["encoder"]


@pytest.mark.slow
def test_it_fine_tunes_and_its_export_translates_alike(imported, tmp_path):
    pairs = [pair for pair in grammar_pairs()[:300] if len(pair[0]) < 8][:12]
    data = write_pairs(tmp_path / "a.tsv", pairs)
    settings = {"steps": 120, "lr": 0.01, "dropout": 0.0, "precision": "fp32", "batch_size": 12}
    run = toushi.train("translate", data, out=tmp_path / "run", init=imported.path, **settings)
    assert run.predict([source for source, _ in pairs]) == [target for _, target in pairs]
    marked = run.predict([f"[{source[:2]}](a.html){source[2:]}" for source, _ in pairs])
    assert [re.sub(r"\[(.+)\]\(a.html\)", r"\1", x) for x in marked] == [y for _, y in pairs]
    assert all("](a.html)" in output for output in marked)
    run.export(tmp_path / "out")
    command, (source, target) = [sys.executable, "-X", "utf8", "example.py"], pairs[0]
    output = subprocess.check_output(command, cwd=tmp_path / "out", input=source.encode())
    assert output.decode().strip() == target


def test_fine_tuning_adds_the_characters_that_the_targets_need(imported, tmp_path):
    pairs = [
        ("我有猫。", "他養貓，好嗎？"),
        ("我爱%s。", "Ł {%s}"),
        ("鱻和猫。", "ñ"),
        ("鱻和狗。", "ß"),
    ]
    data = write_pairs(tmp_path / "a.tsv", pairs)
    settings = {"steps": 80, "lr": 0.01, "dropout": 0.0, "precision": "fp32", "batch_size": 4}
    run = toushi.train("translate", data, out=tmp_path / "run", init=imported.path, **settings)
    run = toushi.load(run.path)
    found = run.predictor(beam=1)([source for source, _ in pairs])
    assert [one.output for one in found] == [target for _, target in pairs]
    assert "confidence_calibrated" not in found[0].details
    # It has learned to write 養, but never to read it. So that is still copied, and 鱻 is not.
    assert [span.text for span in run._task.preprocessor.segmenter("鱻和養。").spans] == ["養"]


def test_one_that_format_3_imported_gets_stand_ins(imported):
    values = json.loads((imported.path / "task.json").read_bytes())
    values["conventions"]["has_slots"] = False
    del values["conventions"]["has_stand_ins"]
    migrated = imported._task.migrate(3, {"task.json": json.dumps(values).encode()}.get)
    conventions = json.loads(migrated["task.json"])["conventions"]
    assert (conventions["has_slots"], conventions["has_stand_ins"]) == (True, True)


def test_a_match_that_it_only_copies_is_taken_away(imported, tmp_path, monkeypatch):
    data = write_pairs(tmp_path / "a.tsv", [("他们明天会喝咖啡。", "They drink coffee.")])
    settings = {"steps": 1, "memory_matches": True, "precision": "fp32"}
    run = toushi.train("translate", data, out=tmp_path / "run", init=imported.path, **settings)
    asked = []

    def copy_match(searcher, texts):
        asked.extend(texts)
        outputs = [text.partition(MATCH)[2] or "They drink tea." for text in texts]
        written = searcher.preprocessor.tokenizer.encode_targets(outputs)
        found = ([Hypothesis(ids, -1.0, True, [-1.0] * len(ids))] for ids in written)
        return [SegmentResult(x, [], [], y, 0.0, []) for x, y in zip(texts, found, strict=True)]

    monkeypatch.setattr(Searcher, "search_texts", copy_match)
    source = "他们明天会喝茶。"
    assert run.predict([source]) == ["They drink tea."]
    assert asked == [f"{source}{MATCH} They drink coffee.", source]


def test_it_completes_half_a_word_and_a_space(tmp_path):
    saved(tmp_path / "theirs")
    predictor = toushi.import_model(tmp_path / "theirs", out=tmp_path / "run").predictor(beam=1)
    draft = predictor(SOURCES[0])[0].output
    for typed in (draft[:2], draft[: draft.index(" ") + 1]):
        assert typed + predictor.complete(SOURCES[0], typed)[:10] == draft[: len(typed) + 10]


def test_the_run_keeps_the_code_of_the_target_language(imported, tmp_path):
    run = toushi.import_model(tmp_path / "theirs", out=tmp_path / "run", languages="zh,en")
    tokenizer = run._task.preprocessor.tokenizer
    wanted = imported._task.preprocessor.tokenizer.encode([">>eng<< 我有猫。"])
    assert tokenizer.encode(["我有猫。", ">>eng<< 我有猫。"]) == wanted * 2
    with pytest.raises(toushi.InputError, match=r">>eng<< \(English\)"):
        toushi.import_model(tmp_path / "theirs", out=tmp_path / "other", languages="zh,fr")
