"""Two ways in which a decoder can write about a picture.

cross:   patches -> encoder -> memory <- cross-attention <- question, answer
shared:  patches, question, answer -> one self-attention
"""

from typing import Any

import torch
from torch import Tensor, nn

from toushi.models.architecture import Architecture
from toushi.models.image_embedding import ImageEmbedding, ImageSpec
from toushi.nn import Decoder, KeyValueCache, Stack, causal_mask
from toushi.nn.module import Observable, linear


class SharedDecoder(Decoder):
    """A language model whose sequence starts with the patches, which it takes as `memory`."""

    def __init__(self, vocab_size: int, max_len: int, architecture: Architecture) -> None:
        layers = architecture.encoder_layers + architecture.decoder_layers
        options: dict[str, Any] = {"pad_id": None, "cross_attention": False, **architecture.sizes()}
        super().__init__(vocab_size, n_layers=layers, max_len=max_len, **options)
        self.kinds = nn.Parameter(0.02 * torch.randn(2, architecture.d_model))  # patch, text

    def forward(
        self,
        ids: Tensor,
        memory: Tensor | None = None,
        mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        cache: KeyValueCache | None = None,
    ) -> Tensor:
        """Return the text's vectors, (batch, length, width)."""
        if memory is None or mask is not None or memory_mask is not None:
            raise ValueError("a shared decoder needs the patches as `memory`, and takes no mask")
        patches = memory.size(1)
        length = ids.size(1)
        past = 0 if cache is None else cache.add_ids(ids).size(1) - length
        x = self.embedding(ids, past) + self.kinds[1]
        if past:  # the patches are in the cache
            mask = causal_mask(length, patches + past, ids.device)
        else:
            x = torch.cat([memory + self.kinds[0], x], dim=1)
            mask = causal_mask(patches + length, device=ids.device)
            mask[..., :patches] = True  # a picture has no future to hide
        return Stack.forward(self, x, None, mask, None, cache)[:, -length:]


class VisionLanguageModel(Observable):
    """Padding comes last, where the causal mask hides it from every real token."""

    observed = ("logits",)
    decoder: Decoder

    def __init__(
        self,
        spec: ImageSpec,
        vocab_size: int,
        max_len: int,
        fusion: str,
        architecture: Architecture,
    ) -> None:
        super().__init__()
        self.embedding = ImageEmbedding(spec, architecture)
        self.encoder = architecture.encoder_stack() if fusion == "cross" else nn.Identity()
        if fusion == "cross":
            sizes: Any = architecture.sizes() | {"n_layers": architecture.decoder_layers}
            self.decoder = Decoder(vocab_size, max_len=max_len, pad_id=None, **sizes)
        else:
            self.decoder = SharedDecoder(vocab_size, max_len, architecture)
        self.output = linear(architecture.d_model, vocab_size, architecture.bias)
        if architecture.tie_embeddings != "none":
            self.output.weight = self.decoder.embedding.tokens.weight

    def encode_image(self, pixels: Tensor) -> Tensor:
        """(batch, size, size, 3) -> what the decoder reads of it, (batch, patches, width)."""
        return self.encoder(self.embedding(pixels))

    def forward(self, pixels: Tensor, ids: Tensor) -> Tensor:
        """Return the logits of `ids`: the question, a start token and the answer so far."""
        return self.observe("logits", self.output(self.decoder(ids, self.encode_image(pixels))))
