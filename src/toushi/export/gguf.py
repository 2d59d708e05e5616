"""Write a Llama-style model as one GGUF file, for llama.cpp and the programs built on it."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from torch import Tensor

from toushi.config.options import flag
from toushi.data.tokenizers.bpe import END, START, UNKNOWN, Tokenizer
from toushi.data.tokenizers.pretrained import BytePieces
from toushi.errors import InputError, needing_extra, unknown
from toushi.messages import Message
from toushi.models.architecture import Architecture
from toushi.nn import LanguageModel
from toushi.runs.writer import require_empty, whole_folder
from toushi.tasks.abilities import tasks_with
from toushi.tasks.base import Task
from toushi.tasks.interchange import DecoderText, GgufExportable

with needing_extra("gguf"):
    from gguf import GGMLQuantizationType, GGUFWriter, LlamaFileType, TokenType, quantize

FILE = "model.gguf"
_FILE_TYPES = {"float32": LlamaFileType.ALL_F32, "int8": LlamaFileType.MOSTLY_Q8_0}
_BLOCK = 32  # weights that share one scale in int8
_LLAMA = {
    "norm": "pre",
    "positions": "rotary",
    "bias": False,
    "activation": "silu",
    "rms_norm": True,
    "gated": True,
}
_PARTS = {
    "self_residual.norm": "attn_norm",
    "self_attention.query": "attn_q",
    "self_attention.key": "attn_k",
    "self_attention.value": "attn_v",
    "self_attention.output": "attn_output",
    "feed_residual.norm": "ffn_norm",
    "feed_forward.gate": "ffn_gate",
    "feed_forward.expand": "ffn_up",
    "feed_forward.contract": "ffn_down",
}
# llama.cpp knows a way of cutting text into words only by name.
_SPLITTERS = {
    ("ByteLevel",): "gpt-2",
    ("Digits", "ByteLevel"): "smollm",
    (
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|"
        r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
        "ByteLevel",
    ): "llama-bpe",
}


def export_gguf(
    task: Task[Any], model: Any, architecture: Architecture, out: Path, quantization: str
) -> None:
    if quantization not in _FILE_TYPES:
        raise unknown(Message("kind-quantization", "quantization"), quantization, _FILE_TYPES)
    if not isinstance(task, GgufExportable):
        raise InputError(
            "task-without-gguf",
            "GGUF holds {able}, and this run is '{task}'.",
            able=tasks_with(GgufExportable),
            task=task.name,
        )
    _require_llama_layers(architecture)
    require_empty(out)

    text = task.decoder_text()
    writer = GGUFWriter(None, "llama")
    writer.add_name(out.resolve().name)
    writer.add_file_type(_FILE_TYPES[quantization])
    writer.add_context_length(text.context)
    _add_shape(writer, architecture)
    _add_tokenizer(writer, text)
    for name, weight in _convert_weights(model, architecture.d_model // architecture.n_heads):
        values = weight.detach().cpu().numpy()
        kind = GGMLQuantizationType.F32
        if quantization == "int8" and values.ndim == 2 and values.shape[1] % _BLOCK == 0:
            kind = GGMLQuantizationType.Q8_0
        writer.add_tensor(f"{name}.weight", quantize(values, kind), raw_dtype=kind)
    with whole_folder(out) as draft:
        try:
            writer.write_header_to_file(draft / FILE)
            writer.write_kv_data_to_file()
            writer.write_tensors_to_file()
        finally:
            writer.close()


def _require_llama_layers(architecture: Architecture) -> None:
    flags = [
        flag(name) if value is True else f"{flag(name)} {value}"
        for name, value in _LLAMA.items()
        if getattr(architecture, name) != value
    ]
    if flags:
        raise InputError(
            "gguf-needs-llama",
            "GGUF needs Llama's layers. Train with {flags}.",
            flags=" ".join(flags),
        )


def _add_shape(writer: GGUFWriter, shape: Architecture) -> None:
    writer.add_block_count(shape.decoder_layers)
    writer.add_embedding_length(shape.d_model)
    writer.add_feed_forward_length(shape.d_ff)
    writer.add_head_count(shape.n_heads)
    writer.add_head_count_kv(shape.kv_heads or shape.n_heads)
    writer.add_rope_dimension_count(shape.d_model // shape.n_heads)
    writer.add_rope_freq_base(shape.rotary_base)
    writer.add_layer_norm_rms_eps(shape.norm_epsilon)


def _convert_weights(model: LanguageModel, d_k: int) -> Iterator[tuple[str, Tensor]]:
    embedding = model.decoder.embedding
    yield "token_embd", embedding.tokens.weight * embedding.scale
    for number, layer in enumerate(model.decoder.layers):
        for ours, theirs in _PARTS.items():
            weight: Tensor = layer.get_parameter(f"{ours}.weight")
            if theirs in ("attn_q", "attn_k"):  # it rotates neighbours, and toushi a head's halves
                weight = weight.unflatten(0, (-1, 2, d_k // 2)).transpose(1, 2).flatten(0, 2)
            yield f"blk.{number}.{theirs}", weight
    yield "output_norm", model.decoder.norm.get_parameter("weight")
    if model.output.weight is not embedding.tokens.weight or embedding.scale != 1:
        yield "output", model.output.weight


def _add_tokenizer(writer: GGUFWriter, text: DecoderText) -> None:
    tokenizer = text.tokenizer
    pieces = tokenizer.pieces
    kinds = [TokenType.BYTE if re.fullmatch("<0x..>", x) else TokenType.NORMAL for x in pieces]
    if isinstance(tokenizer, Tokenizer):
        # sentencepiece numbers the pieces that it learns in the order in which they are merged.
        _add_merges_by_score(writer, range(len(pieces)), adds_space=False)
        special = set(range(tokenizer.first_writable))
        start = []
        writer.add_unk_token_id(UNKNOWN)
        writer.add_bos_token_id(START)
    else:
        special = _add_pretrained_tokenizer(writer, tokenizer)
        start = tokenizer.start
    writer.add_token_list(pieces)
    writer.add_token_types([TokenType.CONTROL if n in special else k for n, k in enumerate(kinds)])
    writer.add_add_bos_token(bool(start) and not text.template)  # a template writes its own
    if text.template:
        writer.add_chat_template(text.template.source)
        if text.template.bos_token in pieces:
            start = [pieces.index(text.template.bos_token)]
    if start:
        writer.add_bos_token_id(start[0])
    adders = writer.add_eos_token_id, writer.add_eot_token_id, writer.add_eom_token_id
    for add, token in zip(adders, text.ends or [END], strict=False):
        add(token)


def _add_pretrained_tokenizer(writer: GGUFWriter, tokenizer: BytePieces) -> set[int]:
    """Add the tokenizer's merges, and return the ids of its special tokens."""
    given = json.loads(tokenizer.content)
    if given["model"].get("type", "BPE") != "BPE":
        raise InputError(
            "gguf-needs-bpe",
            "GGUF export needs a BPE tokenizer, not {kind}.",
            kind=given["model"]["type"],
        )
    merges = [x.split(" ") if isinstance(x, str) else x for x in given["model"]["merges"]]
    if not tokenizer.is_byte_level:
        _add_merges_by_score(writer, _rank_pieces(tokenizer.pieces, merges), adds_space=True)
    else:
        first = given["pre_tokenizer"]
        steps = first.get("pretokenizers", [first])
        names = tuple(step.get("pattern", {}).get("Regex", step["type"]) for step in steps)
        if names not in _SPLITTERS or given["normalizer"]:
            raise InputError(
                "gguf-unknown-pre-tokenizer",
                "toushi knows no name in llama.cpp for the pre-tokenizer {names}.",
                names=names,
            )
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(_SPLITTERS[names])
        writer.add_token_merges([" ".join(merge) for merge in merges])
    return {token["id"] for token in given["added_tokens"]}


def _rank_pieces(pieces: list[str], merges: list[list[str]]) -> list[int]:
    """Return the place of the first merge that makes each piece.

    Ids do not give this order: Llama 2's runs of spaces have low ids, and are merged last.
    """
    ranks: dict[str, int] = {}
    for rank, merge in enumerate(merges):
        ranks.setdefault("".join(merge), rank)
    return [ranks.get(piece, len(merges)) for piece in pieces]


def _add_merges_by_score(writer: GGUFWriter, ranks: Iterable[int], adds_space: bool) -> None:
    """llama.cpp always merges the two neighbours that make the piece with the highest score."""
    writer.add_tokenizer_model("llama")
    writer.add_token_scores([-float(rank) for rank in ranks])
    writer.add_add_space_prefix(adds_space)
