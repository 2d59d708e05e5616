"""Write a translator in the format of CTranslate2, a C++ inference engine."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from toushi.data.tokenizer import PAD, START, UNKNOWN
from toushi.errors import InputError, unknown
from toushi.nn import Decoder, Encoder, MultiHeadAttention, Transformer
from toushi.storage import require_empty, whole_folder
from toushi.tasks.base import Task
from toushi.tasks.plan import Architecture

try:
    from ctranslate2 import specs
except ImportError:
    raise InputError(
        "This export needs the ctranslate2 extra. In toushi's folder: pip install '.[ctranslate2]'"
    ) from None

QUANTIZATIONS = ("float32", "int8")

USAGE = """import ctranslate2
import sentencepiece

sp = sentencepiece.SentencePieceProcessor(model_file="tokenizer.model")
translator = ctranslate2.Translator(".")
results = translator.translate_batch([sp.encode(input(), out_type=str)], beam_size=4)
print(sp.decode(results[0].hypotheses[0]))
"""


def export_ctranslate2(
    task: Task[Any], model: nn.Module, architecture: Architecture, out: Path, quantization: str
) -> None:
    if quantization not in QUANTIZATIONS:
        raise unknown("quantization", quantization, QUANTIZATIONS)
    vocabularies = task.vocabularies()
    if vocabularies is None or not isinstance(model, Transformer):
        raise InputError(f"CTranslate2 export is for translators, and this run is '{task.name}'.")
    if architecture.positions == "none":
        raise InputError(
            "CTranslate2 cannot express --positions none: it always adds positions. "
            "Train with rotary, sinusoidal or learned ones."
        )
    require_empty(out)

    options = {
        "num_heads": architecture.n_heads,
        "pre_norm": architecture.norm == "pre",
        "activation": getattr(specs.Activation, architecture.activation.upper()),
        "rotary_dim": 0 if architecture.positions == "rotary" else None,  # 0: the whole head
        "rotary_interleave": False,
    }
    spec = specs.TransformerSpec(
        specs.TransformerEncoderSpec(architecture.encoder_layers, **options),
        specs.TransformerDecoderSpec(architecture.decoder_layers, **options),
    )
    _fill_stack(spec.encoder, spec.encoder.embeddings[0], model.encoder)
    _fill_stack(spec.decoder, spec.decoder.embeddings, model.decoder)
    _fill_linear(spec.decoder.projection, model.output)
    # toushi's search never writes these tokens. A bias has the same effect there.
    bias = (
        torch.zeros(model.output.out_features) if model.output.bias is None else model.output.bias
    )
    spec.decoder.projection.bias = _array(bias)
    spec.decoder.projection.bias[[PAD, UNKNOWN, START]] = -1e4

    spec.register_source_vocabulary(vocabularies[0])
    spec.register_target_vocabulary(vocabularies[1])
    spec.config.add_source_eos = True
    spec.config.layer_norm_epsilon = 1e-5
    spec.validate()
    spec.optimize(quantization=quantization)
    with whole_folder(out) as draft:
        spec.save(str(draft))
        (draft / "tokenizer.model").write_bytes(task.files()["tokenizer.model"])
        (draft / "example.py").write_text(USAGE, encoding="utf-8")


def _fill_stack(spec: Any, embeddings: Any, stack: Encoder | Decoder) -> None:
    embeddings.weight = _array(stack.embedding.tokens.weight)
    if stack.embedding.positions is not None:  # its built-in sinusoids are laid out differently
        spec.position_encodings.encodings = _array(stack.embedding.positions.table)
    elif hasattr(spec, "position_encodings"):  # its encoder adds a table even to a rotary model
        spec.position_encodings.encodings = np.zeros((1024, embeddings.weight.shape[1]), "float32")
    if isinstance(stack.norm, nn.LayerNorm):
        _fill_norm(spec.layer_norm, stack.norm)
    layer: Any
    for layer_spec, layer in zip(spec.layer, stack.layers, strict=True):
        _fill_attention(layer_spec.self_attention, layer.self_attention, layer.self_residual.norm)
        if isinstance(stack, Decoder):
            _fill_attention(layer_spec.attention, layer.cross_attention, layer.cross_residual.norm)
        _fill_norm(layer_spec.ffn.layer_norm, layer.feed_residual.norm)
        _fill_linear(layer_spec.ffn.linear_0, layer.feed_forward.expand)
        _fill_linear(layer_spec.ffn.linear_1, layer.feed_forward.contract)


def _fill_attention(spec: Any, attention: MultiHeadAttention, norm: nn.LayerNorm) -> None:
    _fill_norm(spec.layer_norm, norm)
    # Projections of the same input are stored as one matrix.
    if len(spec.linear) == 2:
        _fill_linear(spec.linear[0], attention.query, attention.key, attention.value)
    else:
        _fill_linear(spec.linear[0], attention.query)
        _fill_linear(spec.linear[1], attention.key, attention.value)
    _fill_linear(spec.linear[-1], attention.output)


def _fill_linear(spec: Any, *layers: nn.Linear) -> None:
    spec.weight = _array(torch.cat([layer.weight for layer in layers]))
    if layers[0].bias is not None:
        spec.bias = _array(torch.cat([layer.bias for layer in layers]))


def _fill_norm(spec: Any, norm: nn.LayerNorm) -> None:
    spec.gamma = _array(norm.weight)
    # Without a bias, CTranslate2 would take this for an RMS norm.
    spec.beta = np.zeros_like(spec.gamma) if norm.bias is None else _array(norm.bias)


def _array(x: Tensor) -> np.ndarray:
    return x.detach().cpu().numpy().copy()
