"""Tiny M2M100 and NLLB models, against transformers."""

import io
import json
import re
import subprocess
import sys
from functools import cache

import ctranslate2
import pytest
import sentencepiece
import torch
from samples import grammar_pairs, write_pairs

import toushi

SOURCES = ["I have a cat.", "They will drink α 咖啡 tomorrow."]
RUSSIAN = "У меня есть кошка. Они будут пить кофе завтра. α-лучи и α-распад"
CODES = {"nllb": ("eng_Latn", "zho_Hans"), "m2m100": ("en", "zh")}
SPM = "sentencepiece.bpe.model"


@cache
def learn_pieces():
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([*[RUSSIAN] * 30, *(x for y in grammar_pairs()[:300] for x in y)]),
        model_writer=model,
        model_type="bpe",
        vocab_size=450,
        character_coverage=1.0,
        num_threads=1,
        minloglevel=2,
    )
    return sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())


def saved(folder, kind="nllb", **options):
    import transformers
    from transformers.tokenization_utils_base import generate_merges

    folder.mkdir()
    pieces = learn_pieces()
    (folder / SPM).write_bytes(pieces.serialized_model_proto())
    names = pieces.id_to_piece([*range(3, len(pieces))])
    names = names if kind == "nllb" else sorted(names)  # M2M100's order is not sentencepiece's
    ids = {name: n for n, name in enumerate(["<s>", "<pad>", "</s>", "<unk>", *names])}
    if kind == "nllb":
        tokenizer = transformers.NllbTokenizer(vocab=ids, merges=generate_merges(ids))
    else:
        (folder / "vocab.json").write_text(json.dumps(ids))
        tokenizer = transformers.M2M100Tokenizer(str(folder / "vocab.json"), str(folder / SPM))
    tokenizer.save_pretrained(folder)
    tokenizer.src_lang, tokenizer.tgt_lang = CODES[kind]
    sizes = {"vocab_size": len(ids) + 210, "d_model": 32, "max_position_embeddings": 64}
    for side in ("encoder", "decoder"):
        sizes |= {f"{side}_layers": 2, f"{side}_attention_heads": 4, f"{side}_ffn_dim": 48}
    torch.manual_seed(0)
    model = transformers.M2M100ForConditionalGeneration(
        transformers.M2M100Config(**sizes | options)
    )
    for name, weight in model.eval().requires_grad_(False).named_parameters():
        weight += (0.05 if "shared" in name else 0.3) * torch.randn_like(weight)
    model.save_pretrained(folder)
    return model, tokenizer


def save_as_published(model, folder):
    """The published files are pickles, which name the tied matrix four times."""
    (folder / "model.safetensors").unlink()
    sinusoids = {
        "model.encoder.embed_positions.weights": model.model.encoder.embed_positions.weights
    }
    torch.save(model.state_dict() | sinusoids, folder / "pytorch_model.bin")


@pytest.mark.parametrize("files", ["m2m100", "published", "only tokenizer.json", "slow tokenizer"])
def test_the_logits_the_greedy_text_and_the_export_are_the_same(tmp_path, files):
    folder = tmp_path / "theirs"
    theirs, tokenizer = saved(folder, "m2m100" if files == "m2m100" else "nllb")
    if files == "published":
        save_as_published(theirs, folder)
    elif files == "only tokenizer.json":
        (folder / SPM).unlink()
    elif files == "slow tokenizer":
        (folder / "tokenizer.json").unlink()
        (folder / "added_tokens.json").write_text(json.dumps(tokenizer.get_added_vocab()))
    run = toushi.import_model(folder, out=tmp_path / "run", languages="en,zh")
    own = run._task.preprocessor.tokenizer
    rows = torch.tensor(tokenizer.convert_tokens_to_ids(own.pieces))  # their id for each of ours

    given = tokenizer(SOURCES, text_target=["我有一只猫。"] * 2, padding=True, return_tensors="pt")
    labels = given.pop("labels")
    wanted = theirs(**given, labels=labels).logits[:, 1:, rows]  # without the forced code
    ids = [torch.tensor([*ids, own.end]) for ids in own.encode(SOURCES)]
    source = torch.nn.utils.rnn.pad_sequence(ids, True, own.pad)
    assert rows[source].tolist() == given.input_ids.tolist()
    target = torch.tensor([[*ids, own.end] for ids in own.encode_targets(["我有一只猫。"] * 2)])
    shifted, real, tokens = run._task.preprocessor.vocabulary.teacher_forcing(target)
    ours = run.model(source, shifted).detach().flatten(0, 1)[real]
    torch.testing.assert_close(ours, wanted.flatten(0, 1), atol=1e-3, rtol=0)
    assert rows[tokens].tolist() == labels[:, 1:].flatten().tolist()

    never = run._task.preprocessor.vocabulary.never_written
    allowed = [x for number, x in enumerate(rows.tolist()) if number not in never]
    code = labels[0, 0].item()
    written = theirs.generate(
        **given,
        max_new_tokens=8,
        prefix_allowed_tokens_fn=lambda _, past: allowed if len(past) > 1 else [code],
    )
    texts = tokenizer.batch_decode(written[:, 2:], skip_special_tokens=True)
    assert all(texts)
    assert all(map(str.startswith, run.predict(SOURCES, beam=1, raw=True), texts))

    run.export(tmp_path / "out")
    names = [own.pieces[number] for number in ids[0][:-1]]
    (found,) = ctranslate2.Translator(str(tmp_path / "out")).translate_batch(
        [names], [[own.framing.start]], beam_size=1, max_decoding_length=8
    )
    assert found.hypotheses[0] == tokenizer.convert_ids_to_tokens(written[0, 1:])


@pytest.fixture(scope="module")
def nllb(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nllb") / "theirs"
    saved(folder)
    return folder


def test_only_the_pieces_of_other_scripts_are_left_out(nllb, tmp_path):
    def import_tokenizer(languages):
        run = toushi.import_model(nllb, out=tmp_path / languages, languages=languages)
        tokenizer = run._task.preprocessor.tokenizer
        assert len(run.model.output.weight) == len(tokenizer)
        return tokenizer

    def cut(tokenizer, text):
        return [tokenizer.pieces[number] for number in tokenizer.encode_targets([text])[0]]

    chinese, russian = import_tokenizer("en,zh"), import_tokenizer("en,ru")
    for english, text in grammar_pairs()[:100]:
        assert cut(chinese, f"{english} {text}") == learn_pieces().encode_as_pieces(
            f"{english} {text}"
        )
    assert cut(russian, RUSSIAN) == learn_pieces().encode_as_pieces(RUSSIAN)
    assert cut(russian, "кошка") == ["▁кошка"]
    assert "▁кошка" not in chinese.pieces
    assert "rus_Cyrl" not in chinese.pieces
    assert "".join(cut(chinese, "кошка")) == "▁кошка"  # it is spelt, and not unknown


def test_the_languages_are_asked_for_before_the_weights_are_read(nllb, tmp_path):
    for name in ("config.json", "tokenizer.json"):
        (tmp_path / name).write_bytes((nllb / name).read_bytes())
    for languages, advice in [
        (None, "--languages en,zh"),
        ("en", "the source and the target"),
        ("en,hausa", r"nearest are: hau_Latn \(Hausa\)"),
    ]:
        with pytest.raises(toushi.InputError, match=advice):
            toushi.import_model(tmp_path, out=tmp_path / "run", languages=languages)


@pytest.mark.slow
def test_it_fine_tunes_and_keeps_its_languages(nllb, tmp_path):
    start = toushi.import_model(nllb, out=tmp_path / "start", languages=("zho_Hans", "en"))
    assert start.info.languages == ("zh-Hans", "en")
    pairs = [pair for pair in grammar_pairs()[:300] if len(pair[0]) < 8][:12]
    data = write_pairs(tmp_path / "a.tsv", [(target, source) for source, target in pairs])
    settings = {"steps": 150, "lr": 0.01, "dropout": 0.0, "precision": "fp32", "batch_size": 12}
    run = toushi.train(
        "translate", data, out=tmp_path / "run", init=start.path, columns="2,1", **settings
    )
    assert run.info.languages == ("zh-Hans", "en")
    assert run.predict([source for source, _ in pairs]) == [target for _, target in pairs]
    assert run.evaluate(data)["metrics"]["chrf"] == 100
    marked = run.predict([f"[{source[:2]}](a.html){source[2:]}" for source, _ in pairs])
    assert [re.sub(r"\[(.+)\]\(a.html\)", r"\1", x) for x in marked] == [y for _, y in pairs]
    source, target = pairs[0]
    assert target[:3] + run.predictor().complete(source, target[:3]) == target
    labels = run.explain(source).labels
    assert (labels["encoder"][0], labels["decoder"][:2]) == ("zho_Hans", ["</s>", "eng_Latn"])

    run.export(tmp_path / "out")
    command = [sys.executable, "-X", "utf8", "example.py"]
    output = subprocess.check_output(command, cwd=tmp_path / "out", input=source.encode())
    assert output.decode().strip() == target


def test_data_in_the_other_direction_is_refused(nllb, tmp_path):
    start = toushi.import_model(nllb, out=tmp_path / "start", languages="en,zh")
    data = write_pairs(tmp_path / "a.tsv", [("zh", "en"), *grammar_pairs()[:20]])
    with pytest.raises(toushi.InputError, match="--languages zh-Hans,en"):
        toushi.train("translate", data, out=tmp_path / "run", init=start.path, steps=1)


@pytest.mark.slow
def test_lora_learns_a_missing_character_and_resumes(nllb, tmp_path, monkeypatch):
    monkeypatch.setattr("toushi.training.lora.MIN_LARGE_TABLE", 1)
    start = toushi.import_model(nllb, out=tmp_path / "start", languages="en,zh")
    data = write_pairs(tmp_path / "a.tsv", [(en, "鱻") for _, en in grammar_pairs()[:8]])
    settings = {"lora": 2, "steps": 10, "lr": 0.05, "precision": "fp32"}
    toushi.train("translate", data, out=tmp_path / "run", init=start.path, **settings)
    run = toushi.resume(tmp_path / "run", steps=40)
    assert run.predict(["I have a cat."]) == ["鱻"]
    old = start.model.output.weight
    assert run.model.output.weight[: len(old)].equal(old)


def test_learning_takes_the_places_that_training_takes(nllb, tmp_path):
    from toushi.tasks.translate.learning.examples import Example, encode_example, stack_rows

    run = toushi.import_model(nllb, out=tmp_path / "run", languages="zh,en")
    preprocessor = run._task.preprocessor
    rows = [encode_example(Example(*pair), preprocessor) for pair in grammar_pairs()[:3]]
    stacked = stack_rows(rows, preprocessor, torch.device("cpu"))
    start = preprocessor.tokenizer.start
    assert stacked.labels.tolist() == [token for row in rows for token in row.target]
    before = [token for row in rows for token in [start, *row.target[:-1]]]
    assert stacked.shifted.flatten()[stacked.places].tolist() == before
