"""The translator's model, and its loss."""

import torch

from toushi.data.batching import Batch
from toushi.messages import Message
from toushi.models.architecture import Architecture
from toushi.models.outputs import Loss
from toushi.models.text_writer import next_token_loss
from toushi.nn import Transformer
from toushi.tasks.translate.preprocessor import Preprocessor
from toushi.validation import require


def build_transformer(architecture: Architecture, preprocessor: Preprocessor) -> Transformer:
    tokenizer = preprocessor.tokenizer
    if architecture.tie_embeddings == "all":
        cause = Message("embeddings-cannot-be-tied", "the embeddings cannot all be tied")
        require(preprocessor.writes_every_piece, cause)
    model = Transformer(
        len(tokenizer),
        len(preprocessor.vocabulary),
        n_layers=architecture.encoder_layers,
        decoder_layers=architecture.decoder_layers,
        decoder_heads=architecture.decoder_heads,
        decoder_d_ff=architecture.decoder_d_ff,
        max_len=preprocessor.max_length + len(tokenizer.lead_ids),
        pad_id=tokenizer.pad,
        tie_embeddings=architecture.tie_embeddings,
        **architecture.sizes(),
    )
    if tokenizer.start == tokenizer.pad:  # to hide the padding would hide the start
        model.decoder.pad_id = None
    return model


def translation_loss(
    model: Transformer, batch: Batch, smoothing: float, consistency: float = 0.0
) -> Loss:
    source, shifted, real, labels = batch
    mask = model.encoder.mask_for(source)
    x = model.decoder(shifted, model.encoder(source, mask), memory_mask=mask)
    return next_token_loss(x, model.output, real, labels, smoothing, consistency)


def repeat_for_rdrop(batch: Batch) -> Batch:
    """Return every pair twice, with the two copies of each target token side by side."""
    source, shifted, real, labels = batch
    both = torch.stack([real, real + shifted.numel()], dim=1).flatten()
    return source.repeat(2, 1), shifted.repeat(2, 1), both, labels.repeat_interleave(2)
