"""Tiny T5 models, and the real t5-small, against transformers."""

import io
import json
import os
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

PREFIX = "translate English to Chinese: "
SOURCES = ["I have a cat.", "They will drink coffee. " * 30]  # the second is past every bucket
T5_IDS = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}
MADLAD_IDS = {"unk_id": 0, "bos_id": 1, "eos_id": 2, "byte_fallback": True}
LATER = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False, "d_kv": 6}
MADLAD = LATER | {"decoder_start_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
LAYOUTS = {
    "t5": ("T5", {}, T5_IDS),
    "flan": ("T5", LATER | {"num_heads": 3, "num_decoder_layers": 1}, T5_IDS),
    "mt5": ("MT5", LATER, T5_IDS),
    "madlad": ("T5", MADLAD, MADLAD_IDS),
}


@cache
def learn_pieces(**options):
    texts = [PREFIX, *(text for pair in grammar_pairs()[:300] for text in pair)]
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts),
        model_writer=model,
        vocab_size=450,
        hard_vocab_limit=False,
        character_coverage=1.0,
        user_defined_symbols=["<2zh>"] if options == MADLAD_IDS else [],
        num_threads=1,
        minloglevel=2,
        **options,
    )
    return model.getvalue()


def saved(folder, layout="t5"):
    import transformers

    name, options, ids = LAYOUTS[layout]
    pieces = sentencepiece.SentencePieceProcessor(model_proto=learn_pieces(**ids))
    sizes = {"vocab_size": len(pieces) + 5, "d_model": 32, "d_kv": 8, "d_ff": 48, "num_heads": 4}
    sizes |= {"num_layers": 2, "decoder_start_token_id": 0}
    config = getattr(transformers, f"{name}Config")(**sizes | options)
    torch.manual_seed(0)
    model = getattr(transformers, f"{name}ForConditionalGeneration")(config)
    if layout != "t5":  # their published weights have an output layer of their own
        model.lm_head.weight = torch.nn.Parameter(0.2 * torch.randn_like(model.lm_head.weight))
    for name, weight in model.eval().requires_grad_(False).named_parameters():
        weight += (1.0 if "relative" in name else 0.1) * torch.randn_like(weight)
    model.save_pretrained(folder)
    (folder / "spiece.model").write_bytes(pieces.serialized_model_proto())
    return model, pieces


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_logits_the_greedy_text_and_the_export_are_the_same(tmp_path, layout):
    theirs, pieces = saved(tmp_path / "theirs", layout)
    run = toushi.import_model(tmp_path / "theirs", out=tmp_path / "run", prefix=PREFIX)
    config = theirs.config
    rows = [torch.tensor([*pieces.encode(PREFIX + x), config.eos_token_id]) for x in SOURCES]
    source = torch.nn.utils.rnn.pad_sequence(rows, True, config.pad_token_id)
    given = {"input_ids": source, "attention_mask": source != config.pad_token_id}
    target = torch.randint(3, len(pieces), (2, 140))
    target[:, 0] = config.decoder_start_token_id
    wanted = theirs(**given, decoder_input_ids=target).logits
    torch.testing.assert_close(run.model(source, target).detach(), wanted, atol=1e-3, rtol=0)

    unused = range(len(pieces), config.vocab_size)
    banned = [pieces.unk_id(), config.pad_token_id, *unused]
    if layout != "madlad":  # a random model writes bytes that make no character
        written = theirs.generate(**given, max_new_tokens=8, suppress_tokens=banned[1:])
        texts = pieces.decode(written.tolist())
        assert all(texts)
        assert all(map(str.startswith, run.predict(SOURCES, beam=1, raw=True), texts))

    run.export(tmp_path / "out")
    names = [pieces.id_to_piece(ids.tolist()) for ids in (source[1, :-1], target[1, 1:])]
    (scored,) = ctranslate2.Translator(str(tmp_path / "out")).score_batch([names[0]], [names[1]])
    wanted[..., banned] = -torch.inf
    expected = wanted[1].log_softmax(-1)[range(139), target[1, 1:]].tolist()
    assert scored.log_probs[:139] == pytest.approx(expected, abs=2e-3)


def test_only_a_raw_search_takes_the_unknown_piece_and_it_says_so(tmp_path):
    theirs, pieces = saved(tmp_path / "theirs", "flan")
    source = torch.tensor([[*pieces.encode(PREFIX + SOURCES[0]), pieces.eos_id()]])
    first = theirs.generate(source, max_new_tokens=1)[0, -1]
    theirs.lm_head.weight[pieces.unk_id()] = 1.01 * theirs.lm_head.weight[first]
    theirs.save_pretrained(tmp_path / "theirs")
    run = toushi.import_model(tmp_path / "theirs", out=tmp_path / "run", prefix=PREFIX)
    for raw in (True, False):
        (prediction,) = run.predictor(beam=1, raw=raw)(SOURCES[:1])
        assert ("unwritable-character" in [x.code for x in prediction.notices]) == raw


@pytest.mark.slow
def test_the_prefix_stays_through_fine_tuning_and_export(cli, tmp_path):
    saved(tmp_path / "theirs")
    start = tmp_path / "start"
    assert cli("import", tmp_path / "theirs", "--prefix", PREFIX, "--out", start).code == 0
    assert toushi.load(start).info.languages == ("en", "zh")
    pairs = [pair[::-1] for pair in grammar_pairs()[:300] if len(pair[0]) < 8][:8]
    data = write_pairs(tmp_path / "a.tsv", pairs)
    settings = {"steps": 100, "lr": 0.01, "dropout": 0.0, "precision": "fp32", "batch_size": 8}
    run = toushi.train("translate", data, out=tmp_path / "run", init=start, **settings)
    sources, targets = map(list, zip(*pairs, strict=True))
    assert run.predict(sources) == targets
    read = "".join(run.explain(sources[0]).labels["encoder"]).replace("·", " ")
    assert read == f" {PREFIX}{sources[0]}</s>"
    marked = run.predict([re.sub(r"(\w+)\.", r"<b>\1</b>.", source) for source in sources])
    assert [re.sub("<b>(.+)</b>", r"\1", output) for output in marked] == targets != marked

    run.export(tmp_path / "out")
    assert "".join(json.loads((tmp_path / "out/pipeline.json").read_bytes())["prefix"]).endswith(
        ":"
    )
    command = [sys.executable, "-X", "utf8", "example.py"]
    output = subprocess.check_output(command, cwd=tmp_path / "out", input=sources[0].encode())
    assert output.decode().strip() == targets[0]


def test_tokenizer_json_alone_gives_the_same_pieces_and_those_added(tmp_path):
    import transformers

    folder = tmp_path / "theirs"
    saved(folder)
    tokenizer = transformers.T5Tokenizer.from_pretrained(folder, extra_ids=2)
    tokenizer.add_tokens(["{"])
    tokenizer.save_pretrained(folder)
    (folder / "spiece.model").unlink()
    run = toushi.import_model(folder, out=tmp_path / "run", prefix="")
    texts = ["I  have a ｃａｔ.", "他们喝鱻咖啡。", "cat{"]
    wanted = tokenizer(texts, add_special_tokens=False).input_ids
    assert run._task.preprocessor.tokenizer.encode(texts) == wanted


def test_pieces_for_bytes_spell_their_character(tmp_path):
    _, pieces = saved(tmp_path / "theirs", "madlad")
    run = toushi.import_model(tmp_path / "theirs", out=tmp_path / "run", prefix="<2zh>")
    tokenizer = run._task.preprocessor.tokenizer
    assert tokenizer.encode(["a 鱻"]) == [pieces.encode("<2zh> a 鱻")]
    assert tokenizer.decode(*tokenizer.encode_targets(["a 鱻"])) == "a 鱻"


@pytest.mark.parametrize(("layout", "advice"), [("t5", "translate English"), ("madlad", "<2zh>")])
def test_without_a_prefix_it_says_what_to_give(cli, tmp_path, layout, advice):
    saved(tmp_path / "theirs", layout)
    result = cli("import", tmp_path / "theirs", "--out", tmp_path / "run")
    assert f'--prefix "{advice}' in result.err


def test_a_prefix_that_cannot_be_used_is_refused(tmp_path):
    import transformers

    saved(tmp_path / "theirs")
    for prefix in ("鱻", "cat " * 300):
        with pytest.raises(toushi.InputError, match="cannot read --prefix"):
            toushi.import_model(tmp_path / "theirs", out=tmp_path / "run", prefix=prefix)
    transformers.GPT2Config().save_pretrained(tmp_path / "theirs")
    with pytest.raises(toushi.InputError, match="only for models of the T5 family"):
        toushi.import_model(tmp_path / "theirs", out=tmp_path / "run", prefix=PREFIX)
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_the_real_t5_small_translates_as_in_transformers(tmp_path):
    import transformers

    name, prefix = "google-t5/t5-small", "translate English to German: "
    try:
        theirs = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    except OSError:
        if os.environ.get("CI"):
            raise
        pytest.skip(f"{name} cannot be downloaded")
    run = toushi.import_model(name, out=tmp_path / "run", prefix=prefix, device="cpu")
    sources = ["The house is wonderful.", "Two dogs are playing in the snow."]
    given = tokenizer([prefix + source for source in sources], padding=True, return_tensors="pt")
    written = theirs.generate(**given, max_new_tokens=30)
    with torch.no_grad():
        wanted = theirs(**given, decoder_input_ids=written).logits
        torch.testing.assert_close(run.model(given.input_ids, written), wanted, atol=1e-3, rtol=0)
    texts = tokenizer.batch_decode(written, skip_special_tokens=True)
    assert run.predict(sources, beam=1, raw=True) == texts
    assert run.predict(["The <b>house</b> is wonderful."]) == ["Das <b>Haus</b> ist wunderbar."]
    kept = run.predict(["{user} has sent %d files from Łódź."])
    assert kept == ["{user} hat %d Dateien von Łódź gesendet."]


def test_languages_are_only_recorded(tmp_path):
    _, pieces = saved(tmp_path / "theirs")
    run = toushi.import_model(tmp_path / "theirs", out=tmp_path / "a", prefix="", languages="en,ha")
    assert run.info.languages == ("en", "ha")
    assert run._task.preprocessor.tokenizer.encode(SOURCES) == pieces.encode(SOURCES)
