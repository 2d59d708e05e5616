"""Tiny random Llamas, against transformers."""

import json

import pytest
import torch
from llamas import TEMPLATE, saved_llama

import toushi


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"byte_level": False, "tie_word_embeddings": True, "num_key_value_heads": 4},
        {"rope_theta": 50.0, "rms_norm_eps": 0.1, "num_key_value_heads": 1},
    ],
)
def test_it_has_the_same_logits_and_the_same_greedy_text(tmp_path, options):
    theirs, tokenizer = saved_llama(tmp_path / "theirs", **options)
    run = toushi.import_model(tmp_path / "theirs", out=tmp_path / "run")
    ids = tokenizer("I have 一只猫", return_tensors="pt").input_ids
    torch.testing.assert_close(run.model(ids).detach(), theirs(ids).logits, atol=1e-4, rtol=0)
    written = theirs.generate(ids, max_new_tokens=12, do_sample=False)[0]
    (ours,) = run.predict(["I have 一只猫"], temperature=0, max_new_tokens=12)
    steps = run.explain("I have 一只猫", temperature=0, max_new_tokens=12).steps
    assert [step.number for step in steps] == written[ids.size(1) :].tolist()
    new_text = tokenizer.decode(written[ids.size(1) :])
    assert ours.strip() == new_text.replace("\ufffd", "").strip()  # toushi drops broken UTF-8


def test_pieces_with_marks_and_bytes_are_spelt_out(tmp_path):
    _, tokenizer = saved_llama(tmp_path / "theirs", byte_level=False)
    ours = toushi.import_model(tmp_path / "theirs", out=tmp_path / "run")._task.tokenizer
    assert ours.decode(tokenizer("I have 鱻\n").input_ids) == "<s> I have 鱻\n"


@pytest.mark.parametrize(
    "change",
    [
        {"rope_scaling": {"rope_type": "llama3", "factor": 8}},
        {"rope_parameters": {"rope_type": "yarn"}},
        {"attention_bias": True},
        {"head_dim": 16},
        {"quantization_config": {"bits": 4}},
    ],
)
def test_an_option_that_toushi_lacks_is_refused_by_name_before_the_weights(tmp_path, change):
    sizes = dict.fromkeys(["vocab_size", "hidden_size", "intermediate_size"], 32)
    sizes |= {"model_type": "llama", "num_hidden_layers": 1, "num_attention_heads": 4}
    (tmp_path / "config.json").write_text(json.dumps(sizes | change))
    with pytest.raises(toushi.InputError, match=f"{next(iter(change))}="):
        toushi.import_model(tmp_path, out=tmp_path / "run")


def test_a_model_too_large_for_the_memory_is_refused_before_its_weights(tmp_path):
    sizes = dict.fromkeys(["vocab_size", "hidden_size", "intermediate_size"], 2**16)
    sizes |= {"model_type": "llama", "num_hidden_layers": 100, "num_attention_heads": 4}
    (tmp_path / "config.json").write_text(json.dumps(sizes))
    with pytest.raises(toushi.InputError, match="GB is free"):
        toushi.import_model(tmp_path, out=tmp_path / "run")


@pytest.mark.parametrize("byte_level", [True, False])
def test_with_a_template_it_is_a_chat_run_that_answers_as_transformers_does(tmp_path, byte_level):
    theirs, tokenizer = saved_llama(tmp_path / "theirs", byte_level, TEMPLATE)
    run = toushi.import_model(tmp_path / "theirs", out=tmp_path / "run")
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "一只猫"}]
    ids = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
    written = theirs.generate(**ids, max_new_tokens=12, do_sample=False)[0].tolist()
    explained = run.explain("一只猫", system="Be brief.", max_new_tokens=12)
    assert run.task == "chat"
    assert [*explained.inputs[0][0].tolist(), explained.steps[-1].number] == written
