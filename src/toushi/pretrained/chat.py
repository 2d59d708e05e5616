"""Find a pretrained model's chat template, and the tokens that end its answers."""

from typing import Any

from toushi.data.chat_template import ChatTemplate, Turn
from toushi.pretrained.hub import TOKENIZER_OPTIONS, ModelFiles
from toushi.tasks.interchange import PretrainedChat, PretrainedDecoder
from toushi.validation import convert, require


def with_template(
    decoder: PretrainedDecoder, files: ModelFiles, ends: list[int]
) -> PretrainedChat | PretrainedDecoder:
    """`decoder` itself, if it has no template."""
    options, file = files.json(TOKENIZER_OPTIONS), files.find("chat_template.jinja")
    source = file.read_text("utf-8") if file else options.get("chat_template")
    if isinstance(source, list):  # several, by name
        named = {x.get("name"): x.get("template") for x in convert(source, list[dict[str, str]])}
        source = named.get("default")
    if not source:
        return decoder
    marks = files.json("special_tokens_map.json") | options
    bos, eos = (_text_of(marks.get(name)) for name in ("bos_token", "eos_token"))
    template, pieces = ChatTemplate(convert(source, str), bos, eos), decoder.tokenizer.pieces
    template.render([Turn("user", "Hello")])  # a fault shows now, and not at the first use
    ends = [*dict.fromkeys([pieces.index(eos), *ends] if eos in pieces else ends)]
    require(ends and max(ends) < len(pieces), "it names no token that ends an answer")
    return PretrainedChat(decoder, template, ends)


def _text_of(token: Any) -> str:
    return convert(token.get("content") if isinstance(token, dict) else token or "", str)
