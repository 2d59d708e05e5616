"""Find a pretrained model's files, in a folder or on the Hugging Face Hub."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from toushi.console import shorten
from toushi.data.tokenizers.pretrained import TOKENIZER_FILE
from toushi.errors import InputError, needing_extra
from toushi.messages import Message
from toushi.paths import user_path
from toushi.runs.damage import cause_of
from toushi.validation import DamagedFile, convert, parse, require

TOKENIZER_OPTIONS = "tokenizer_config.json"
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_WEIGHTS = "model.safetensors"
_PICKLE = "pytorch_model.bin"


class ModelFiles:
    """Each file is fetched when it is asked for, so a wrong model costs only its config."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.folder = user_path(name)
        # Offline, a file that is not in the cache may be one that the model never had.
        self.unreached: set[str] = set()
        if not self.folder.is_dir() and (self.folder.exists() or not _HUB_NAME.fullmatch(name)):
            raise InputError(
                "not-a-model-name",
                "{name} is no folder, and no Hugging Face name such as distilbert/distilgpt2.",
                name=name,
            )

    def find(self, file: str) -> Path | None:
        if self.folder.is_dir():
            return self.folder / file if (self.folder / file).is_file() else None
        if file in self.unreached:
            return None
        with needing_extra("import"):
            from huggingface_hub import errors, hf_hub_download
        try:
            return Path(hf_hub_download(self.name, file))
        except errors.GatedRepoError:
            raise InputError(
                "gated-model",
                "{name} is a gated model. Accept its terms on its Hugging Face page, then "
                "log in with `hf auth login`, or set HF_TOKEN to an access token.",
                name=self.name,
            ) from None
        except errors.RepositoryNotFoundError:  # the Hub does not say which of the two it is
            raise InputError(
                "model-not-on-hub",
                "{name} is no folder here, and the Hub shows no model of that name. Check "
                "the name. If the model is private, log in with `hf auth login`, or set HF_TOKEN.",
                name=self.name,
            ) from None
        except Exception as error:  # its HTTP client's errors have no common class with its own
            if isinstance(error, errors.LocalEntryNotFoundError):
                self.unreached.add(file)
            if isinstance(error, errors.EntryNotFoundError):
                return None
            cause = str(error).strip().partition("\n")[0]
            raise self._download_error(shorten(cause, 200)) from None

    def require(self, file: str) -> Path:
        path = self.find(file)
        if path is None:
            raise self._missing_file_error(file)
        return path

    def read_json(self, file: str) -> dict[str, Any]:
        """Return what the file holds, or nothing if it is missing."""
        path = self.find(file)
        with self._naming_damage(file):
            return parse(path.read_bytes(), dict[str, Any]) if path else {}

    def require_options(self, file: str, only: Mapping[str, Any]) -> None:
        given = self.read_json(file)
        for name, value in only.items():
            if given.get(name) not in (value, None):
                raise InputError(
                    "unsupported-model-option",
                    "{name} has {option}={given}, and toushi only {supported}.",
                    name=self.name,
                    option=name,
                    given=given[name],
                    supported=value,
                )

    def read_tokenizer(self, older_class: str, *older_files: str) -> dict[str, Any]:
        """Return what tokenizer.json holds, or what `older_class` makes of the older files."""
        if self.find(TOKENIZER_FILE) or not self.find(older_files[0]):
            self.require(TOKENIZER_FILE)
            return self.read_json(TOKENIZER_FILE)
        with needing_extra("import"):
            import tokenizers
        paths = [str(self.require(name)) for name in older_files]
        try:
            return json.loads(getattr(tokenizers, older_class)(*paths).to_str())
        except Exception as error:  # the library has no narrower class
            raise DamagedFile(error) from None

    def apply_tokenizer_options(self, part: Any, names: Mapping[str, str]) -> None:
        """As in transformers, what tokenizer_config.json says beats what tokenizer.json does."""
        given = self.read_json(TOKENIZER_OPTIONS)
        part.update({ours: given[theirs] for theirs, ours in names.items() if theirs in given})

    def read_tensors(self) -> dict[str, Tensor]:
        for whole, load in ((_WEIGHTS, safetensors.torch.load_file), (_PICKLE, _load_pickle)):
            index = (
                {} if self.find(whole) else self.read_json(f"{whole}.index.json").get("weight_map")
            )
            if index is None:
                continue
            shards = sorted({Path(name).name for name in convert(index, dict[str, str]).values()})
            tensors: dict[str, Tensor] = {}
            for file in shards or [whole]:
                with self._naming_damage(file):
                    tensors |= load(self.require(file))
            return tensors
        raise self._missing_file_error(_WEIGHTS)

    @contextmanager
    def _naming_damage(self, file: str) -> Iterator[None]:
        try:
            yield
        except (DamagedFile, safetensors.SafetensorError) as error:
            raise InputError(
                "damaged-model-file",
                "{name}: {file} is damaged ({cause}). Get it again.",
                name=self.name,
                file=file,
                cause=cause_of(error),
            ) from None

    def _missing_file_error(self, file: str) -> InputError:
        if file in self.unreached:
            cause = Message(
                "hub-unreachable",
                "the Hub cannot be reached, and {file} is not in its cache",
                file=file,
            )
            return self._download_error(cause)
        return InputError(
            "missing-model-file",
            "{name} has no {file}. Give a model that has one.",
            name=self.name,
            file=file,
        )

    def _download_error(self, cause: str) -> InputError:
        return InputError(
            "cannot-download-model",
            "{name} is no folder here, and cannot be downloaded ({cause}). "
            "Check the name and the network, set HF_ENDPOINT to a mirror, or give a folder.",
            name=self.name,
            cause=cause,
        )


def has_type(part: Any, kind: str) -> bool:
    """Return whether a part of a tokenizer.json is of this kind."""
    return isinstance(part, dict) and part.get("type") == kind


def _load_pickle(path: Path) -> dict[str, Tensor]:
    """A pickle can run code, unless it is read with `weights_only`."""
    try:
        found = torch.load(path, "cpu", weights_only=True)
    except Exception:  # a damaged pickle fails in many ways, and torch's advice is to trust it
        cause = Message("damage-pickle", "it is cut short, or holds more than tensors")
        raise DamagedFile(cause) from None
    is_tensors = isinstance(found, dict) and all(isinstance(x, Tensor) for x in found.values())
    require(is_tensors, Message("damage-not-only-tensors", "it holds more than tensors"))
    return {str(name): tensor for name, tensor in found.items()}
