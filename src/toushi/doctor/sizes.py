"""Small values for a model's settings, by their names: for those missing, and those too large."""

import copy
import inspect
import re
from collections.abc import Mapping, MutableMapping
from contextlib import suppress
from enum import IntEnum
from typing import Any, NamedTuple

import torch
from torch import nn

from toushi.messages import Message

CONFIG_NAME = re.compile(r"config|cfg|conf$|args$|^opts?$|options|params?$|^hps?$", re.I)
MAX_VOCABULARY = 300  # room for bytes and special tokens
UNKNOWN: Any = object()
# A config may leave these for its user to set. For other settings, None has a meaning.
_ESSENTIAL = re.compile(r"\w*vocab_size|block_size|max_seq_len|n_layers?|n_heads?|n_embd|d_model")


class Reduction(IntEnum):
    """How much of a model is made small."""

    NONE = 0
    DEPTH = 1  # layers, vocabulary and lengths, on which few other sizes depend
    WIDTH = 2  # and all widths and heads


class _Setting(NamedTuple):
    pattern: str
    value: Any
    reduced_by: Reduction | None = None


_VOCABULARY = _Setting(r"voc|tokens?$|n_?words|^(in|out)put_(dim|size)$", 50, Reduction.DEPTH)
# The first that a name fits is taken.
_SETTINGS = (
    _Setting(r"bias|flash|(^|_)(tied?|shar(e|ed|ing))(_|$)", False),
    _Setting(r"^(use|is|add|has|with|scale)_|file|path|dir$", UNKNOWN),
    _Setting(r"dtype", torch.float32),
    _Setting(r"^(model_type|model_name|tokenizer)$", None),
    _Setting(r"type|name", UNKNOWN),
    _Setting(r"pad(?!ded)", 0),
    _Setting(r"(^|_)(sos|bos|start|cls)(_|$)", 1),
    _Setting(r"(^|_)(eos|end|sep)(_|$)", 2),
    _Setting(r"(^|_)(unk|mask)_", 3),
    _Setting(r"drop", 0.1),
    _Setting(r"(^|_)eps", 1e-5),
    _Setting(r"theta|base$", 10_000),
    _Setting(r"device", "cpu"),
    _Setting(r"expansion|ratio$|mult(iplier)?$|factor|segments", 2),
    _Setting(r"class|label|tags", 3),
    _VOCABULARY,
    _Setting(r"len|block_size|context|ctx|position|seq|max_pos", 64, Reduction.DEPTH),
    _Setting(r"layer|block|blk|depth|^nx?$|^n(um)?_?(enc|dec)(oders?)?$", 2, Reduction.DEPTH),
    _Setting(r"^(d|dim)_?([kvq]|kv|head)$|(head|key|value)_?(dim|size)", 8, Reduction.WIDTH),
    _Setting(r"kv|key_value|local_heads", 2, Reduction.WIDTH),
    _Setting(r"^(n|num)?_?h$|head", 4, Reduction.WIDTH),
    _Setting(r"ff|forward|inner|intermediate|mlp|pf_dim|filter", 64, Reduction.WIDTH),
    _Setting(r"model|emb|width|dim|hid|ninp|units|word_vec|^d$", 32, Reduction.WIDTH),
)


class Sizes:
    """Guesses and reduces settings, and remembers both. A value reduced twice stays the same."""

    def __init__(self, reduction: Reduction, vocab_size: int | None) -> None:
        self.reduction = reduction
        self.vocab_size = vocab_size
        self.guessed: dict[str, Any] = {}
        self.reduced: dict[str, Any] = {}

    def guess(self, name: str) -> Any:
        """Return a value for a setting that the file does not give, or UNKNOWN."""
        setting = _find_setting(name)
        value = self.vocab_size if setting is _VOCABULARY and self.vocab_size else setting.value
        if value is not UNKNOWN:
            self.guessed[name] = value
        return value

    def adapt(self, name: str, value: Any) -> Any:
        """Return the setting, or a copy of the config, with no size too large."""
        if value is None and re.match(r"(src|tgt|trg|source|target)_pad", name):
            return self.guess(name)  # its masks compare the ids with this
        if type(value) is not int:
            return self._adapt_config(value) if is_config(name, value) else value
        setting, small = _find_setting(name), value
        most_ids = max(MAX_VOCABULARY, self.vocab_size or 0)
        if re.search(r"_(id|idx|index)$", name.lower()):
            small = value % most_ids if self.reduction and value > 0 else value
        elif setting.reduced_by and setting.reduced_by <= self.reduction:
            small = min(value, most_ids if setting is _VOCABULARY else setting.value)
        if small != value:
            self.reduced[name] = small
        return small

    def _adapt_config(self, config: Any) -> Any:
        changes = {}
        for name, value in _list_settings(config).items():
            is_unset = value is None or (type(value) is int and value == -1)
            if is_unset and _ESSENTIAL.fullmatch(name):
                changes[name] = self.guess(name)
            elif (adapted := self.adapt(name, value)) is not value:
                changes[name] = adapted
        return _replace_settings(config, changes) if changes else config


class BlankConfig:
    """Stands for a config that is in another file. It guesses each setting that is read."""

    def __init__(self, sizes: Sizes) -> None:
        self._sizes = sizes

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or (value := self._sizes.guess(name)) is UNKNOWN:
            cause = Message(
                "doctor-unknown-setting", "The doctor cannot know the setting '{name}'.", name=name
            )
            raise AttributeError(cause)
        return value

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)

    def get(self, name: str, default: Any = None) -> Any:
        return getattr(self, name) if _find_setting(name).reduced_by else default


def is_config(name: str, value: Any) -> bool:
    """A class counts if it is only a bundle of constants."""
    if isinstance(value, type):
        return bool(CONFIG_NAME.search(name)) and value.__init__ is object.__init__  # type: ignore[misc]
    others = nn.Module | torch.Tensor | BlankConfig | str | float | list | None
    if isinstance(value, others) or inspect.ismodule(value) or inspect.isroutine(value):
        return False
    return bool(CONFIG_NAME.search(name) or CONFIG_NAME.search(type(value).__name__))


def is_size(name: str) -> bool:
    return _find_setting(name).reduced_by is not None


def _find_setting(name: str) -> _Setting:
    fitting = (setting for setting in _SETTINGS if re.search(setting.pattern, name.lower()))
    return next(fitting, _Setting("", UNKNOWN))


def _list_settings(config: Any) -> dict[str, Any]:
    if isinstance(config, Mapping):
        return {name: value for name, value in config.items() if isinstance(name, str)}
    public = [name for name in dir(config) if not name.startswith("_")]
    stored = [x for x in public if not isinstance(inspect.getattr_static(config, x, 0), property)]
    return {name: getattr(config, name, UNKNOWN) for name in stored}


def _replace_settings(config: Any, changes: dict[str, Any]) -> Any:
    if isinstance(config, type):
        return type(config.__name__, (config,), changes)
    if hasattr(type(config), "_replace"):  # a named tuple
        return config._replace(**changes)
    changed = copy.copy(config)
    for name, value in changes.items():
        if isinstance(changed, MutableMapping):
            changed[name] = value
        else:
            with suppress(AttributeError):
                object.__setattr__(changed, name, value)  # also if it is frozen
    return changed
