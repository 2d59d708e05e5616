"""Write a translator or a language model in the format of CTranslate2, a C++ engine."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from toushi.data.tokenizers.bpe import MODEL_FILE
from toushi.data.tokenizers.imported import TARGET_FILE
from toushi.errors import InputError, needing_extra, unknown
from toushi.messages import Message, warn
from toushi.models.architecture import Architecture
from toushi.nn import Decoder, Encoder, FeedForward, MultiHeadAttention
from toushi.nn.positions import MAX_DISTANCE
from toushi.runs.writer import require_empty, whole_folder
from toushi.tasks.abilities import tasks_with
from toushi.tasks.base import Task
from toushi.tasks.interchange import CTranslate2Exportable, Vocabularies

with needing_extra("ctranslate2"):
    from ctranslate2 import specs

QUANTIZATIONS = ("float32", "int8")
_ACTIVATIONS = {"relu": "RELU", "gelu": "GELU", "gelu-tanh": "GELUTanh", "silu": "SWISH"}
_PATH_FIELDS = ("input", "model_prefix", "seed_sentencepieces_file", "normalization_rule_tsv")


def export_ctranslate2(
    task: Task[Any], model: Any, architecture: Architecture, out: Path, quantization: str
) -> None:
    if quantization not in QUANTIZATIONS:
        raise unknown(Message("kind-quantization", "quantization"), quantization, QUANTIZATIONS)
    if not isinstance(task, CTranslate2Exportable):
        able = tasks_with(CTranslate2Exportable)
        raise InputError(
            "task-without-ctranslate2",
            "CTranslate2 runs {able}, and this run is '{task}'.",
            able=able,
            task=task.name,
        )
    vocabularies = task.vocabularies()
    if architecture.positions == "none":
        raise InputError(
            "ctranslate2-needs-positions",
            "CTranslate2 cannot express --positions none: it always adds positions. "
            "Train with rotary, relative, sinusoidal or learned ones.",
        )
    require_empty(out)

    spec = _build_spec(model, architecture, vocabularies)
    spec.validate()
    spec.optimize(quantization=quantization)
    with whole_folder(out) as draft:
        spec.save(str(draft))
        for name, content in _collect_tokenizer_files(task).items():
            (draft / name).write_bytes(content)
        for name, content in vocabularies.files.items():
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_bytes(content)
        (draft / "example.py").write_text(vocabularies.example, encoding="utf-8")
    if vocabularies.notice:
        warn(vocabularies.notice)


def _build_spec(model: Any, architecture: Architecture, vocabularies: Vocabularies) -> Any:
    """Return the model in CTranslate2's own classes, with its weights."""
    options = {
        "pre_norm": architecture.norm == "pre",
        "activation": getattr(specs.Activation, _ACTIVATIONS[architecture.activation]),
        "rotary_dim": 0 if architecture.positions == "rotary" else None,  # 0: the whole head
        "rotary_interleave": False,
        "rotary_base": architecture.rotary_base,
        "relative_attention_bias": architecture.positions == "relative",
        "head_dim": architecture.d_k,
        "rms_norm": architecture.rms_norm,
        "ffn_glu": architecture.gated,
        "num_heads_kv": architecture.kv_heads,
    }
    decoder = specs.TransformerDecoderSpec(
        architecture.decoder_layers,
        architecture.decoder_heads or architecture.n_heads,
        with_encoder_attention=bool(vocabularies.source),
        **options,
    )
    decoder.scale_embeddings = architecture.scale_embeddings
    _fill_stack(decoder, decoder.embeddings, model.decoder)
    _fill_linear(decoder.projection, model.output)
    # toushi's search never writes the special tokens. A bias has the same effect there.
    bias = torch.zeros(len(vocabularies.target)) if model.output.bias is None else model.output.bias
    decoder.projection.bias = _to_array(bias)
    decoder.projection.bias[[*vocabularies.never_written]] = -1e4

    if vocabularies.source:
        encoder = specs.TransformerEncoderSpec(
            architecture.encoder_layers, architecture.n_heads, **options
        )
        encoder.scale_embeddings = architecture.scale_embeddings
        _fill_stack(encoder, encoder.embeddings[0], model.encoder)
        spec = specs.TransformerSpec(encoder, decoder)
        spec.register_source_vocabulary(vocabularies.source)
        spec.register_target_vocabulary(vocabularies.target)
        spec.config.add_source_eos = True
        spec.config.decoder_start_token = vocabularies.start
    else:
        spec = specs.TransformerDecoderModelSpec(decoder)
        spec.register_vocabulary(vocabularies.target)
        if spec.config.unk_token not in vocabularies.target:  # or it would be added, with no row
            spec.config.unk_token = spec.config.bos_token = vocabularies.end
    spec.config.eos_token = vocabularies.end
    spec.config.layer_norm_epsilon = architecture.norm_epsilon
    return spec


def _collect_tokenizer_files(task: Task[Any]) -> dict[str, bytes]:
    files = {name: data for name, data in task.files().items() if name.startswith("tokenizer")}
    if TARGET_FILE in files:  # imported; toushi trains its own tokenizers without files
        for name in (MODEL_FILE, TARGET_FILE):
            files[name] = _remove_training_paths(files[name])
    return files


def _remove_training_paths(content: bytes) -> bytes:
    """Return a sentencepiece model without the paths that its trainer recorded in it."""
    with needing_extra("ctranslate2"):
        from sentencepiece.sentencepiece_model_pb2 import ModelProto

    model = ModelProto.FromString(content)
    for spec in (model.trainer_spec, model.normalizer_spec, model.denormalizer_spec):
        for field, _ in spec.ListFields():
            if field.name in _PATH_FIELDS:
                spec.ClearField(field.name)
    return model.SerializeToString()


def _fill_stack(spec: Any, embeddings: Any, stack: Encoder | Decoder) -> None:
    embeddings.weight = _to_array(stack.embedding.tokens.weight)
    if stack.embedding.positions is not None:  # its built-in sinusoids are laid out differently
        spec.position_encodings.encodings = _to_array(stack.embedding.positions.table)
    elif hasattr(spec, "position_encodings"):  # its encoder adds a table even to a rotary model
        spec.position_encodings.encodings = np.zeros((1024, embeddings.weight.shape[1]), "float32")
    if not isinstance(stack.norm, nn.Identity):
        _fill_norm(spec.layer_norm, stack.norm)
    layer: Any
    for layer_spec, layer in zip(spec.layer, stack.layers, strict=True):
        _fill_attention(layer_spec.self_attention, layer.self_attention, layer.self_residual.norm)
        if hasattr(layer, "cross_attention"):
            _fill_attention(layer_spec.attention, layer.cross_attention, layer.cross_residual.norm)
        _fill_norm(layer_spec.ffn.layer_norm, layer.feed_residual.norm)
        _fill_feed_forward(layer_spec.ffn, layer.feed_forward)


def _fill_feed_forward(spec: Any, layer: FeedForward) -> None:
    _fill_linear(spec.linear_0, layer.gate or layer.expand)
    if layer.gate:
        _fill_linear(spec.linear_0_noact, layer.expand)
    _fill_linear(spec.linear_1, layer.contract)


def _fill_attention(spec: Any, attention: MultiHeadAttention, norm: nn.Module) -> None:
    _fill_norm(spec.layer_norm, norm)
    if attention.relative is not None:
        spec.relative_attention_bias = _to_array(attention.relative.table)
        spec.relative_attention_max_distance = np.int32(MAX_DISTANCE)
    # Projections of the same input are stored as one matrix.
    if len(spec.linear) == 2:
        _fill_linear(spec.linear[0], attention.query, attention.key, attention.value)
    else:
        if hasattr(spec, "num_heads_kv"):  # it would group these heads too
            spec.num_heads_kv = np.int32(attention.kv_heads)
        _fill_linear(spec.linear[0], attention.query)
        _fill_linear(spec.linear[1], attention.key, attention.value)
    _fill_linear(spec.linear[-1], attention.output)


def _fill_linear(spec: Any, *layers: nn.Linear) -> None:
    spec.weight = _to_array(torch.cat([layer.weight for layer in layers]))
    if layers[0].bias is not None:
        spec.bias = _to_array(torch.cat([layer.bias for layer in layers]))


def _fill_norm(spec: Any, norm: nn.Module) -> None:
    spec.gamma = _to_array(norm.get_parameter("weight"))
    if isinstance(norm, nn.LayerNorm):  # without a bias, CTranslate2 would take it for an RMSNorm
        spec.beta = np.zeros_like(spec.gamma) if norm.bias is None else _to_array(norm.bias)


def _to_array(x: Tensor) -> np.ndarray:
    return x.detach().cpu().numpy().copy()
