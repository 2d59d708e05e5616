"""benchmarks/chat.py runs an export in llama.cpp. Here, the file is read back."""

import gguf
import pytest
import sentencepiece
import torch
from llamas import TEMPLATE, saved_llama
from sentencepiece.sentencepiece_model_pb2 import ModelProto

import toushi


def read(folder):
    reader = gguf.GGUFReader(folder / "model.gguf")
    fields = {name: field.contents() for name, field in reader.fields.items()}
    tensors = {x.name: torch.tensor(gguf.dequantize(x.data, x.tensor_type)) for x in reader.tensors}
    return fields, tensors


@pytest.mark.parametrize(("quantization", "tolerance"), [("float32", 0), ("int8", 0.01)])
def test_it_holds_the_weights_as_llama_cpp_lays_them_out(tmp_path, quantization, tolerance):
    theirs, tokenizer = saved_llama(tmp_path / "theirs", template=TEMPLATE)
    run = toushi.import_model(tmp_path / "theirs", out=tmp_path / "run")
    run.export(tmp_path / "out", "gguf", quantization=quantization)
    (fields, tensors), names = read(tmp_path / "out"), gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, 2)
    assert len(tensors) == len(theirs.state_dict())
    for name, weight in theirs.state_dict().items():
        if "q_proj" in name or "k_proj" in name:  # heads of 8, whose row i pairs with i + 4
            weight = torch.cat([head[[0, 4, 1, 5, 2, 6, 3, 7]] for head in weight.split(8)])
        ours = tensors[names.get_name(name, [".weight"])]
        torch.testing.assert_close(ours, weight, atol=tolerance, rtol=0)
    assert fields["tokenizer.chat_template"] == TEMPLATE
    assert fields["tokenizer.ggml.tokens"] == tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
    assert fields["tokenizer.ggml.eos_token_id"] == tokenizer.eos_token_id
    assert fields["llama.attention.head_count_kv"] == 2


def load_in_sentencepiece(fields):
    """Its byte-pair encoding merges by score, as llama.cpp does."""
    model = ModelProto()
    model.trainer_spec.model_type = model.trainer_spec.BPE
    model.trainer_spec.byte_fallback = True
    model.normalizer_spec.add_dummy_prefix = fields["tokenizer.ggml.add_space_prefix"]
    model.normalizer_spec.remove_extra_whitespaces = False
    columns = (fields[f"tokenizer.ggml.{name}"] for name in ("tokens", "scores", "token_type"))
    for piece, score, kind in zip(*columns, strict=True):
        kind = gguf.TokenType.UNKNOWN if piece == "<unk>" else kind
        model.pieces.add(piece=piece, score=score, type=int(kind))
    return sentencepiece.SentencePieceProcessor(model_proto=model.SerializeToString())


def test_the_scores_cut_indented_text_as_the_tokenizer_does(tmp_path):
    _, tokenizer = saved_llama(tmp_path / "theirs", byte_level=False)
    toushi.import_model(tmp_path / "theirs", out=tmp_path / "run").export(tmp_path / "out", "gguf")
    exported = load_in_sentencepiece(read(tmp_path / "out")[0])
    for indent in range(10):
        text = f"I\n{' ' * indent}have a cat"
        assert exported.encode(text) == tokenizer.encode(text, add_special_tokens=False)


def test_a_model_of_ones_own_gets_its_embeddings_scale(run_of, cli, tmp_path):
    run = run_of("chat")[0]
    assert cli("export", run.path, "--format", "gguf", "--out", tmp_path).code == 0
    _, tensors = read(tmp_path)
    torch.testing.assert_close(tensors["token_embd.weight"], tensors["output.weight"] * 48**0.5)


def test_other_layers_are_refused_with_the_flags_that_they_lack(run_of, tmp_path):
    with pytest.raises(toushi.InputError, match="--activation silu --rms-norm --gated"):
        run_of("lm")[0].export(tmp_path, "gguf")
    assert not any(tmp_path.iterdir())
