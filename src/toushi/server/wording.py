"""Put a message into words for its client: a program, or the server's own page."""

import tomllib
from functools import cache
from pathlib import Path

from fastapi import Request

from toushi.messages import Message, in_language
from toushi.messages.catalogue import translate
from toushi.messages.language import LANGUAGES

PAGE_FOLDER = Path(__file__).with_name("page")
PAGE_HEADER = "Toushi-Page"  # on each request of the server's own page

Translations = dict[str, str]  # one text, by its language


def in_clients_language(request: Request, message: str) -> str | Translations:
    """The page gets every language, so that its switch can change what is already shown."""
    if PAGE_HEADER in request.headers:
        return {lang: _replace_surrogates(word_for_visitor(message, lang)) for lang in LANGUAGES}
    return _replace_surrogates(in_language(message, request.query_params.get("lang", "en")))


def word_for_visitor(message: str, lang: str) -> str:
    """As `in_language`, with the page's own words for a message or an option that it has."""
    if not isinstance(message, Message):
        return message
    words = read_page_words()
    values = {name: word_for_visitor(value, lang) for name, value in message.values.items()}
    option = "option." + str(values.get("flag")).removeprefix("--").replace("-", "_")
    if option in words:
        values["flag"] = words[option][lang]
    if own := words.get(f"visitor.{message.code}"):
        return own[lang].format_map(values)
    return translate(message.code, message.template, lang).format_map(values)


@cache
def read_page_words() -> dict[str, Translations]:
    """Return each text of `page/words.toml`, by `section.key`."""
    sections = tomllib.loads((PAGE_FOLDER / "words.toml").read_text("utf-8"))
    english = {
        f"{name}.{key}": text for name, texts in sections.items() for key, text in texts.items()
    }
    return {
        key: {lang: translate(f"server.{key}", text, lang) for lang in LANGUAGES}
        for key, text in english.items()
    }


def _replace_surrogates(text: str) -> str:
    """A message may quote a client's text, and half of a surrogate pair cannot be sent."""
    return text.encode(errors="replace").decode()
