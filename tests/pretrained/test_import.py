"""Tiny random models of each family, against transformers. Nothing is downloaded."""

import json
import subprocess
import sys

import numpy as np
import pytest
import safetensors.torch
import tokenizers
import torch
from PIL import Image
from samples import (
    bar_pictures,
    grammar_pairs,
    interrupt_at,
    log_of,
    reviews,
    tagged_sentences,
    write_pairs,
    write_tagged,
)

import toushi

ENCODER = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 48,
}
LETTERS = list("abcdefghijklmnopqrstuvwxyz")
PIECES = [
    "[PAD]",
    "[UNK]",
    "[CLS]",
    "[SEP]",
    "[MASK]",
    "may",
    *LETTERS,
    *(f"##{c}" for c in LETTERS),
]
EXACT = {"device": "cpu", "precision": "fp32"}


def saved(folder, kind, **options):
    import transformers

    family = getattr(transformers, kind)
    folder.mkdir()
    if kind.startswith("GPT2"):
        tokenizer = tokenizers.ByteLevelBPETokenizer()
        texts = [" ".join(pair) for pair in grammar_pairs()[:100]]
        tokenizer.train_from_iterator(
            texts, 300, show_progress=False, special_tokens=["<|endoftext|>"]
        )
        tokenizer.save(str(folder / "tokenizer.json"))
        sizes = {"vocab_size": 300, "n_embd": 32, "n_layer": 2, "n_head": 4, "n_positions": 64}
        sizes |= {"eos_token_id": 0, "bos_token_id": 0}
    elif kind.startswith("Bert"):
        (folder / "vocab.txt").write_text("\n".join(PIECES))
        sizes = ENCODER | {"vocab_size": len(PIECES), "max_position_embeddings": 64}
    else:
        colours = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.3, 0.4]}
        (folder / "preprocessor_config.json").write_text(json.dumps(colours))
        sizes = ENCODER | {"image_size": 16, "patch_size": 4}
    model = family(family.config_class(**sizes | options)).eval().requires_grad_(False)
    for parameter in model.parameters():  # biases and gains too
        parameter += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    return model


@pytest.fixture
def imported(tmp_path):
    def both(kind, **options):
        theirs = saved(tmp_path / "theirs", kind, **options)
        return toushi.import_model(tmp_path / "theirs", out=tmp_path / "ours"), theirs

    return both


def close(ours, theirs):
    torch.testing.assert_close(ours.detach(), theirs, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    "options", [{}, {"tie_word_embeddings": False, "layer_norm_epsilon": 0.1, "n_inner": 40}]
)
def test_gpt2_has_the_same_logits_and_the_same_greedy_text(imported, tmp_path, options):
    run, theirs = imported("GPT2LMHeadModel", **options)
    tokenizer = tokenizers.Tokenizer.from_file(str(tmp_path / "theirs/tokenizer.json"))
    ids = torch.tensor([tokenizer.encode("I have 一只猫 ").ids])
    close(run.model(ids), theirs(ids).logits)
    written = theirs.generate(ids, max_new_tokens=20, do_sample=False)[0, ids.size(1) :]
    wanted = tokenizer.decode(written.tolist()).replace("\ufffd", "")
    assert run.predict(["I have 一只猫 "], temperature=0, max_new_tokens=20) == [wanted]
    assert "self-attention" in run.inspect("I have", lang="en").html


@pytest.mark.parametrize("kind", ["BertModel", "BertForPreTraining", "BertForMultipleChoice"])
def test_a_bare_bert_has_the_same_vectors_and_asks_for_fine_tuning(imported, cli, kind):
    run, theirs = imported(kind, layer_norm_eps=0.01)
    ids = torch.tensor([[2, 5, 6, 33, 3], [2, 7, 3, 0, 0]])
    wanted = theirs.base_model(ids, attention_mask=ids != 0).last_hidden_state
    close(run.model(ids)[ids != 0], wanted[ids != 0])
    close(run.encode(["May ab"])[0], wanted[0, 1:3])
    assert "##b" in run.inspect("may ab").html
    result = cli("predict", run.path, "may")
    assert (result.code, "needs fine-tuning" in result.err) == (2, True)


def test_a_bert_with_tags_gives_one_for_every_word(imported):
    run, theirs = imported("BertForTokenClassification", id2label=dict(enumerate("XYZ")))
    logits = theirs(ids := torch.tensor([[2, 5, 6, 33, 3]])).logits
    close(run.model(ids), logits)
    assert run.predict(["may ab"]) == [["XYZ"[n] for n in logits[0, 1:3].argmax(-1)]]
    assert len(run.predict(["\u200b 鱻 " + "abcdefghij " * 200])[0]) == 202


def test_a_bert_with_a_head_for_whole_texts_classifies_at_once(imported, tmp_path):
    run, theirs = imported("BertForSequenceClassification", id2label=dict(enumerate("XYZ")))
    ids = torch.tensor([[2, 5, 6, 33, 3], [2, 7, 3, 0, 0]])
    close(run.model(ids), logits := theirs(ids, attention_mask=ids != 0).logits)
    ours = next(run.predictions([["May ab", "b " * 500]])).details["probabilities"]
    assert [ours[label] for label in "XYZ"] == pytest.approx(logits[0].softmax(-1).tolist(), 1e-4)
    assert [word for word, _ in run.explain("may ab").evidence] == ["may", "ab"]
    assert not run.explain("may ab").averages_positions  # its pooler reads [CLS] alone
    data = write_tagged(tmp_path / "tagged.txt", tagged_sentences(30, seed=0))
    tagger = toushi.train("tag", data, init=run.path, out=tmp_path / "tagger", steps=1, lr=0.0)
    close(tagger.model.encode(ids[:1]), theirs.bert(ids[:1]).last_hidden_state)


@pytest.mark.parametrize("how", [{}, {"freeze": True}, {"lora": 4}])
def test_a_bare_bert_learns_to_classify(imported, tmp_path, how):
    rows = [
        (text, "长" in text)
        for text, _ in reviews(200, seed=0)
        if "电" not in text and "这" not in text
    ]
    data, settings = write_pairs(tmp_path / "a.tsv", rows), EXACT | how | {"steps": 60, "lr": 0.01}
    run = toushi.train(
        "classify", data, init=imported("BertModel")[0].path, out=tmp_path / "a", **settings
    )
    assert run.evaluate(data)["metrics"]["macro_f1"] > (0.6 if "freeze" in how else 0.9)


def test_an_imported_tagger_may_open_a_span_with_i(imported):
    tags = ["O", "I-PER", "I-LOC", "B-LOC"]
    run, theirs = imported("BertForTokenClassification", id2label=dict(enumerate(tags)))
    theirs.classifier.bias[1] += 9
    run.model.output.bias.data[1] += 9
    best = theirs(torch.tensor([[2, 5, 6, 7, 3]])).logits[0, 1:4].argmax(-1)
    assert run.predict(["may a b"]) == [[tags[n] for n in best]] == [["I-PER"] * 3]


def test_vit_has_the_same_logits_from_a_file(imported, tmp_path):
    run, theirs = imported("ViTForImageClassification", id2label=dict(enumerate("abc")))
    image = Image.fromarray(
        np.random.default_rng(0).integers(256, size=(40, 30, 3), dtype=np.uint8)
    )
    image.save(tmp_path / "a.png")
    pixels = torch.tensor(np.array(image.resize((16, 16), Image.Resampling.BILINEAR)))[None]
    normal = (pixels / 255 - torch.tensor([0.4, 0.5, 0.6])) / torch.tensor([0.2, 0.3, 0.4])
    logits = theirs(normal.permute(0, 3, 1, 2)).logits
    close(run.model(pixels), logits)
    assert run.predict([tmp_path / "a.png"]) == ["abc"[logits.argmax()]]
    assert "data:image/png" in run.inspect(tmp_path / "a.png").html


@pytest.mark.parametrize(
    ("config", "tensors", "cause"),
    [
        ({"model_type": "mamba"}, {}, "architecture 'mamba'"),
        ({"hidden_act": "mish"}, {}, "activation 'mish'"),
        ({"num_channels": 1}, {}, "num_channels=1"),
        ({"num_hidden_layers": 1}, {}, "encoder.layers.1"),
        ({}, {"adapter.weight": torch.ones(1)}, "cannot explain the tensor 'adapter.weight'"),
    ],
)
def test_what_does_not_fit_is_refused_and_leaves_nothing(cli, tmp_path, config, tensors, cause):
    saved(folder := tmp_path / "theirs", "ViTModel")
    weights, settings = folder / "model.safetensors", folder / "config.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | config))
    weights.write_bytes(
        safetensors.torch.save(safetensors.torch.load(weights.read_bytes()) | tensors)
    )
    result = cli("import", folder, "--out", tmp_path / "run")
    assert (result.code, [*tmp_path.iterdir()]) == (2, [folder])
    assert cause in result.err


def test_no_network_and_no_extra_are_told_apart(cli, tmp_path, monkeypatch):
    import huggingface_hub

    def offline(*_):
        raise huggingface_hub.errors.LocalEntryNotFoundError("offline")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    assert "cannot be reached" in cli("import", "some/model", "--out", tmp_path / "run").err
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    assert "extra 'import'" in cli("import", "some/model", "--out", tmp_path / "run").err
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("error", "cause"), [("GatedRepoError", "gated"), ("RepositoryNotFoundError", "private")]
)
def test_a_model_that_needs_an_account_says_to_log_in(cli, tmp_path, monkeypatch, error, cause):
    import httpx
    import huggingface_hub

    def refuse(name, file):
        response = httpx.Response(401, request=httpx.Request("HEAD", f"https://hub.example/{name}"))
        raise getattr(huggingface_hub.errors, error)("401 Client Error.", response=response)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)
    result = cli("import", "some/model", "--out", tmp_path / "run")
    assert result.code == 2
    assert cause in result.err
    assert "log in" in result.err
    assert "network" not in result.err


def test_a_cached_model_imports_offline_without_its_optional_files(tmp_path, monkeypatch):
    import huggingface_hub

    def from_the_cache(name, file):
        if not (tmp_path / "cache" / file).exists():
            raise huggingface_hub.errors.LocalEntryNotFoundError("offline")
        return tmp_path / "cache" / file

    saved(tmp_path / "cache", "BertModel")
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", from_the_cache)
    assert len(toushi.import_model("some/model", out=tmp_path / "run").encode(["may a"])[0]) == 2


@pytest.mark.parametrize("newer_file", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"strip_accents": False},
        {"do_lower_case": False, "strip_accents": True},
        {"tokenize_chinese_chars": False},
    ],
)
def test_berts_tokenizer_options_are_honoured(tmp_path, options, newer_file):
    import transformers

    pieces = [*PIECES, "é", "E", "猫", "##猫"]
    saved(folder := tmp_path / "theirs", "BertModel", vocab_size=len(pieces))
    (folder / "vocab.txt").write_text("\n".join(pieces), "utf-8")
    (folder / "tokenizer_config.json").write_text(json.dumps(options))
    wanted = transformers.BertTokenizerFast.from_pretrained(folder).tokenize("é É 猫猫")
    if newer_file:
        usual = tokenizers.BertWordPieceTokenizer(str(folder / "vocab.txt"))
        usual.save(str(folder / "tokenizer.json"))
    run = toushi.import_model(folder, out=tmp_path / "run")
    ours = tokenizers.Tokenizer.from_file(str(run.path / "tokenizer.json"))
    assert ours.encode("é É 猫猫", add_special_tokens=False).tokens == wanted


def test_a_config_may_leave_out_its_defaults(tmp_path):
    theirs, path = saved(tmp_path / "theirs", "GPT2LMHeadModel"), tmp_path / "theirs/config.json"
    needed = ("model_type", "vocab_size", "n_positions", "n_embd", "n_head", "n_layer")
    path.write_text(json.dumps({name: getattr(theirs.config, name) for name in needed}))
    run, ids = toushi.import_model(path.parent, out=tmp_path / "run"), torch.tensor([[5, 6]])
    close(run.model(ids), theirs(ids).logits)


def test_a_gpt2_whose_tokenizer_is_not_byte_level_is_refused(tmp_path):
    saved(folder := tmp_path / "theirs", "GPT2Model")
    (folder / "vocab.txt").write_text("\n".join(PIECES))
    pieces = tokenizers.BertWordPieceTokenizer(str(folder / "vocab.txt"))
    pieces.save(str(folder / "tokenizer.json"))
    with pytest.raises(toushi.InputError, match="not byte-level"):
        toushi.import_model(folder, out=tmp_path / "run")


def example_output(folder, text):
    command = [sys.executable, "-X", "utf8", "example.py"]
    return (
        subprocess.check_output(command, cwd=folder, input=text.encode())
        .decode()
        .removesuffix("\n")
    )


@pytest.mark.slow
def test_bert_learns_tags_and_exports_them(imported, tmp_path):
    origin, data = (
        imported("BertModel")[0].path,
        write_tagged(tmp_path / "a.txt", tagged_sentences(200, 0)),
    )
    run = toushi.train("tag", data, out=tmp_path / "run", init=origin, steps=150, lr=0.005, **EXACT)
    result = run.evaluate(write_tagged(tmp_path / "b.txt", tagged_sentences(50, 1)))
    assert result["metrics"]["f1"] > result["baselines"]["commonest_tag"]["f1"]
    run.export(tmp_path / "onnx", "onnx")
    assert example_output(tmp_path / "onnx", "we may go").split() == run.predict(["we may go"])[0]


def test_gpt2_fine_tunes_and_exports(imported, tmp_path):
    origin, data = imported("GPT2Model")[0], write_pairs(tmp_path / "a.txt", grammar_pairs()[:300])
    run = toushi.train("lm", data, out=tmp_path / "run", init=origin.path, steps=60, **EXACT)
    before, after = (one.evaluate(data)["metrics"]["nats_per_char"] for one in (origin, run))
    assert after < 0.9 * before
    run.export(tmp_path / "ct2")
    (ours,) = run.predict(["I have"], temperature=0, max_new_tokens=10)
    assert example_output(tmp_path / "ct2", "I have").replace("\ufffd", "").startswith(ours)


def test_freezing_trains_the_head_alone_on_features_computed_once(imported, tmp_path, monkeypatch):
    origin = imported("ViTForImageClassification", num_labels=5)[0]
    bar_pictures(tmp_path / "bars", 60, seed=0)
    settings = EXACT | {"init": origin.path, "freeze": True, "epochs": 20}
    seen, encode = [], type(origin.model).encode
    monkeypatch.setattr(
        type(origin.model), "encode", lambda m, x: seen.append(len(x)) or encode(m, x)
    )
    run = toushi.train("image", tmp_path / "bars", out=tmp_path / "run", **settings)
    assert sum(seen) < 2 * 60
    assert run.model.output.out_features == 2
    assert log_of(run.path)[-1]["loss"] < log_of(run.path)[0]["loss"]
    torch.testing.assert_close(
        run.model.encoder.state_dict(), origin.model.encoder.state_dict(), atol=0, rtol=0
    )

    interrupt_at(monkeypatch, 7)
    with pytest.raises(KeyboardInterrupt):
        toushi.train("image", tmp_path / "bars", out=tmp_path / "broken", **settings)
    assert log_of(toushi.resume(tmp_path / "broken").path) == log_of(run.path)


def test_a_pickle_of_tensors_imports_and_one_with_code_is_not_run(tmp_path):
    class Program:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    theirs, ids = saved(folder := tmp_path / "theirs", "GPT2LMHeadModel"), torch.tensor([[5, 6]])
    (folder / "model.safetensors").unlink()
    torch.save(theirs.state_dict(), folder / "pytorch_model.bin")
    close(toushi.import_model(folder, out=tmp_path / "run").model(ids), theirs(ids).logits)
    torch.save({"wte.weight": Program()}, folder / "pytorch_model.bin")
    with pytest.raises(toushi.InputError, match="more than tensors"):
        toushi.import_model(folder, out=tmp_path / "other")
    assert not (tmp_path / "ran").exists()
