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
        """After anything but an answer, it ends with the opening of one."""
        try:
            return _compiled(self.source).render(
                messages=[message._asdict() for message in messages],
                add_generation_prompt=messages[-1].role != "assistant",
                bos_token=self.bos_token,
                eos_token=self.eos_token,
                tools=None,
            )
        except Exception as error:  # someone else's program may fail in any way
            raise InputError(f"The chat template fails: {shorten(str(error), 200)}") from None


@lru_cache(maxsize=8)
def _compiled(source: str) -> Template:
    """With the settings and helpers that templates on the Hub count on."""
    sandbox = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    sandbox.globals |= {"raise_exception": _refuse, "strftime_now": _now}
    sandbox.filters["tojson"] = _as_json
    # This block only marks the answers.
    return sandbox.from_string(re.sub(r"(\{%-?\s*(?:end)?)generation\b", r"\1with", source))


def _refuse(cause: str) -> NoReturn:
    raise TemplateError(cause)


def _now(format: str) -> str:
    return datetime.now().strftime(format)


def _as_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)
