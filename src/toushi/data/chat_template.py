"""A chat model continues text like any other. Its template writes a conversation as that text."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple, NoReturn

from jinja2 import Template, TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from toushi.console import shorten
from toushi.errors import InputError

# For a model that has had no template.
PLAIN = (
    "{% for message in messages %}{{ message.role | capitalize }}:\n{{ message.content }}"
    "{{ eos_token if message.role == 'assistant' else '' }}\n{% endfor %}"
    "{% if add_generation_prompt %}Assistant:\n{% endif %}"
)


class Turn(NamedTuple):
    role: str  # system, user or assistant
    content: str


@dataclass(frozen=True)
class ChatTemplate:
    source: str
    bos_token: str = ""
    eos_token: str = ""

    def render(self, messages: Sequence[Turn]) -> str:
        """Return the conversation as text. Unless an answer is last, the text opens one."""
        try:
            return _compile_template(self.source).render(
                messages=[message._asdict() for message in messages],
                add_generation_prompt=messages[-1].role != "assistant",
                bos_token=self.bos_token,
                eos_token=self.eos_token,
                tools=None,
            )
        except Exception as error:  # someone else's program may fail in any way
            raise InputError(
                "chat-template-fails",
                "The chat template fails: {cause}",
                cause=shorten(str(error), 200),
            ) from None


@lru_cache(maxsize=8)
def _compile_template(source: str) -> Template:
    """Compile with the settings and functions that templates on the Hub count on."""
    sandbox = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    sandbox.globals |= {"raise_exception": _raise_template_error, "strftime_now": _format_now}
    sandbox.filters["tojson"] = _to_json
    # A `generation` block only marks the answers, so a plain `with` block replaces it.
    return sandbox.from_string(re.sub(r"(\{%-?\s*(?:end)?)generation\b", r"\1with", source))


def _raise_template_error(cause: str) -> NoReturn:
    raise TemplateError(cause)


def _format_now(format: str) -> str:
    return datetime.now().strftime(format)


def _to_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)
