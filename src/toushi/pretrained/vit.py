"""The Vision Transformer (Dosovitskiy et al., 2021)."""

from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from toushi.messages import warn
from toushi.models.image_embedding import ImageSpec
from toushi.pretrained.encoder import ENCODER, ENCODER_RULES, LAYER, EncoderFamily
from toushi.pretrained.family import Rule
from toushi.pretrained.hub import ModelFiles
from toushi.tasks.interchange import Pretrained, PretrainedVision
from toushi.validation import Size, convert

_BILINEAR = 2  # Pillow's number for it


@dataclass(kw_only=True)
class Vit(EncoderFamily):
    image_size: Size
    patch_size: Size

    prefix = "vit."
    required: ClassVar = {"qkv_bias": True, "num_channels": 3}
    rules: ClassVar = [
        Rule("embeddings.cls_token", "embedding.class_token"),
        Rule("embeddings.position_embeddings", "embedding.positions.table", lambda x: x[0]),
        Rule("embeddings.patch_embeddings.projection", "embedding.stem"),
        Rule(LAYER + "layernorm_before", ENCODER + "self_residual.norm"),
        Rule(LAYER + "layernorm_after", ENCODER + "feed_residual.norm"),
        Rule("layernorm", "encoder.norm"),
        *ENCODER_RULES,
    ]

    def read_preprocessing(self, files: ModelFiles, weights: dict[str, Tensor]) -> Pretrained:
        given = files.read_json("preprocessor_config.json")
        if given.get("do_center_crop") or given.get("resample", _BILINEAR) != _BILINEAR:
            warn(
                "different-picture-scaling",
                "toushi scales the whole picture bilinearly, unlike this model's preprocessing.",
            )
        if given.get("do_normalize", True):
            mean = convert(given.get("image_mean", [0.5] * 3), list[float])
            deviation = convert(given.get("image_std", [0.5] * 3), list[float])
        else:
            mean = [0.0] * 3
            deviation = [1.0] * 3
        spec = ImageSpec(self.image_size, "patch", self.patch_size, mean, deviation, exact=True)
        return PretrainedVision(spec, self.take_labels(weights, "ForImageClassification"))
