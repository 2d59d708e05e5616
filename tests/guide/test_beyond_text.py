"""The models that chapters 23 to 25 build give the same results as toushi's own."""

import pytest
import torch
from guide.pages import run_chapter
from torch.testing import assert_close

from toushi.models.architecture import Architecture
from toushi.models.image_embedding import ImageSpec
from toushi.tasks.forecast.model import Calibration, Forecaster, Shape
from toushi.tasks.image.model import VisionTransformer
from toushi.tasks.image_text.model import VisionLanguageModel

SIZES = {"d_model": 16, "n_heads": 2, "d_ff": 24}
OPTIONS = {
    "positions": "learned",
    "bias": True,
    "scale_embeddings": False,
    "tie_embeddings": "none",
}
PICTURES = ImageSpec(size=8, stem="patch", patch=4, mean=[0.0] * 3, deviation=[1.0] * 3)


def randomise_and_rename(page, prefixes):
    """Give the page's model random weights, and return them under toushi's names."""
    torch.manual_seed(0)
    weights = {}
    for name, weight in page.state_dict().items():
        old = next(prefix for prefix in [*prefixes, ""] if name.startswith(prefix))
        weights[prefixes.get(old, "") + name.removeprefix(old)] = weight.normal_(std=0.3)
    return weights


def to_pixels(pictures):
    """toushi takes values from 0 to 255, with the channels last."""
    return 255 * pictures.permute(0, 2, 3, 1)


def test_the_vision_transformer():
    page = run_chapter(23)["VisionTransformer"](8, 4, classes=5, n_layers=2, **SIZES)
    ours = VisionTransformer(PICTURES, 5, Architecture(encoder_layers=2, **SIZES, **OPTIONS))
    prefixes = {
        "embedding.linear": "embedding.stem",
        "embedding.positions": "embedding.positions.table",
        "layers": "encoder.layers",
        "norm": "encoder.norm",
    }
    weights = randomise_and_rename(page, prefixes)
    weights["embedding.stem.weight"] = weights["embedding.stem.weight"].view(16, 3, 4, 4)
    ours.load_state_dict(weights)
    pictures = torch.rand(2, 3, 8, 8)
    assert_close(page(pictures), ours(to_pixels(pictures)))


def test_the_patch_forecaster():
    page = run_chapter(24)["PatchForecaster"](context=12, horizon=5, patch=4, n_layers=2, **SIZES)
    shape = Shape(context=12, horizon=5, patch=4, targets=1, helpers=0, seasons=0, bands=[])
    architecture = Architecture(encoder_layers=2, **SIZES, **OPTIONS)
    ours = Forecaster(shape, architecture, ridge=None, calibration=Calibration())
    prefixes = {
        "embedding": "patches",
        "positions": "positions.table",
        "layers": "encoder.layers",
        "norm": "encoder.norm",
    }
    weights = randomise_and_rename(page, prefixes)
    # toushi's patches also mark the gaps, and it divides its output by the root of the width.
    weights["patches.weight"] = torch.nn.functional.pad(weights["patches.weight"], (0, 4))
    for name in ("output.weight", "output.bias"):
        weights[name] = weights[name] * 16**0.5
    ours.load_state_dict(ours.state_dict() | weights)  # the parts that the page lacks start at 0

    past = 50 + 3 * torch.randn(2, 12)
    forecast = ours(
        past,
        seen=torch.ones(2, 12, dtype=torch.bool),
        helpers=torch.zeros(2, 0, 12),
        column=torch.zeros(2, dtype=torch.long),
        phases=torch.zeros(2, 0, 12, dtype=torch.long),
    )
    assert_close(page(past), forecast[..., 0])


@pytest.mark.parametrize(
    ("fusion", "name", "encoder_layers"), [("cross", "CrossModel", 2), ("shared", "SharedModel", 0)]
)
def test_both_ways_to_join_a_picture_and_text(fusion, name, encoder_layers):
    page = run_chapter(25)[name](8, 4, vocab_size=7, max_len=6, n_layers=2, **SIZES)
    architecture = Architecture(encoder_layers=encoder_layers, decoder_layers=2, **SIZES, **OPTIONS)
    ours = VisionLanguageModel(PICTURES, 7, 6, fusion, architecture)
    prefixes = {
        "embeddings.patches": "embedding.stem",
        "embeddings.patch_positions": "embedding.positions.table",
        "embeddings.tokens": "decoder.embedding.tokens",
        "embeddings.token_positions": "decoder.embedding.positions.table",
        "encoder_norm": "encoder.norm",
        "encoder": "encoder.layers",
        "kinds": "decoder.kinds",
        "layers": "decoder.layers",
        "norm": "decoder.norm",
    }
    ours.load_state_dict(randomise_and_rename(page, prefixes))
    pictures, ids = torch.rand(2, 3, 8, 8), torch.randint(7, (2, 5))
    assert_close(page(pictures, ids), ours(to_pixels(pictures), ids))
