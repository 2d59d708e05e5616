"""Many published files say `.cuda()` on every other line, and a laptop has no such device."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.overrides import TorchFunctionMode


class _OnTheCpu(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if name == "cuda":
            return args[0]
        if name == "to":
            args = [_replace_cuda(argument) for argument in args]
        if "device" in kwargs:
            kwargs = kwargs | {"device": _replace_cuda(kwargs["device"])}
        return func(*args, **kwargs)


def ignoring_a_missing_gpu() -> AbstractContextManager[Any]:
    return nullcontext() if torch.cuda.is_available() else _OnTheCpu()


def _replace_cuda(value: Any) -> Any:
    is_cuda = isinstance(value, str | torch.device) and str(value).startswith("cuda")
    return "cpu" if is_cuda else value
