"""Find a pretrained model's chat template, and the tokens that end its answers."""

from typing import Any

from toushi.data.chat_template import ChatTemplate, Turn
from toushi.messages import Message
from toushi.pretrained.hub import TOKENIZER_OPTIONS, ModelFiles
from toushi.tasks.interchange import PretrainedChat, PretrainedDecoder
from toushi.validation import convert, require


def add_chat_template(
    decoder: PretrainedDecoder, files: ModelFiles, ends: list[int]
) -> PretrainedChat | PretrainedDecoder:
    """Return a chat model, or `decoder` itself if the files have no template."""
    options = files.read_json(TOKENIZER_OPTIONS)
    file = files.find("chat_template.jinja")
    source = file.read_text("utf-8") if file else options.get("chat_template")
    if isinstance(source, list):  # several, by name
        named = {x.get("name"): x.get("template") for x in convert(source, list[dict[str, str]])}
        source = named.get("default")
    if not source:
        return decoder
    marks = files.read_json("special_tokens_map.json") | options
    bos = _text_of(marks.get("bos_token"))
    eos = _text_of(marks.get("eos_token"))
    template = ChatTemplate(convert(source, str), bos, eos)
    template.render([Turn("user", "Hello")])  # a fault shows now, and not at the first use
    pieces = decoder.tokenizer.pieces
    if eos in pieces:
        ends = [pieces.index(eos), *ends]
    ends = list(dict.fromkeys(ends))
    cause = Message("damage-no-answer-end", "it names no token that ends an answer")
    require(ends and max(ends) < len(pieces), cause)
    return PretrainedChat(decoder, template, ends)


def _text_of(token: Any) -> str:
    return convert(token.get("content") if isinstance(token, dict) else token or "", str)
