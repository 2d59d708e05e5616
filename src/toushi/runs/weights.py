"""A model's weights, as they are saved."""

from collections.abc import Mapping

from torch import Tensor, nn

from toushi.runs.format import CONFIG
from toushi.validation import DamagedFile


def weights_of(model: nn.Module) -> dict[str, Tensor]:
    """The model's state on the CPU. A tied weight appears once, under its first name."""
    return {name: value.detach().cpu().contiguous() for name, value in _distinct(model).items()}


def load_weights(model: nn.Module, weights: Mapping[str, Tensor]) -> None:
    own = _distinct(model)
    for name in own.keys() | weights.keys():
        if name not in own or name not in weights or own[name].shape != weights[name].shape:
            raise DamagedFile(f"the weight {name} does not fit the model of {CONFIG}")
        own[name].detach().copy_(weights[name])


def _distinct(model: nn.Module) -> dict[str, Tensor]:
    first_names: dict[int, str] = {}
    state = model.state_dict(keep_vars=True)
    return {name: v for name, v in state.items() if first_names.setdefault(id(v), name) == name}
