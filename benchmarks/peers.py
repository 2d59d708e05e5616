"""Other implementations of the same model. As a program: train one for an epoch.

    python peers.py torch|marian RUN SOURCE TARGET

The peer gets the shape, vocabularies and batches of the toushi run RUN, and pays for no
tokenizer training, validation or saving.
"""

import math
import sys
from pathlib import Path

import torch
from torch import nn

from toushi.data.batching import BatchOrder
from toushi.nn import PositionalEncoding
from toushi.runs.folder import RunFolder


class TorchTransformer(nn.Module):
    def __init__(self, shape, source_size, target_size):
        super().__init__()
        width, layers = shape.d_model, (shape.encoder_layers, shape.decoder_layers)
        self.tokens = nn.Embedding(max(source_size, target_size), width)
        self.positions = PositionalEncoding(width)
        self.dropout, self.scale = nn.Dropout(shape.dropout), math.sqrt(width)
        self.body = nn.Transformer(
            width, shape.n_heads, *layers, shape.d_ff, shape.dropout, batch_first=True
        )
        self.output = nn.Linear(width, target_size, bias=False)
        self.output.weight = nn.init.xavier_uniform_(self.tokens.weight)

    def forward(self, source, target):
        future = torch.ones(target.size(1), target.size(1), dtype=torch.bool).triu(1)
        x = self.body(
            self.dropout(self.positions(self.tokens(source) * self.scale)),
            self.dropout(self.positions(self.tokens(target) * self.scale)),
            tgt_mask=future,
            src_key_padding_mask=source == 0,
            memory_key_padding_mask=source == 0,
            tgt_is_causal=True,
        )
        return self.output(x)


def marian(shape, source_size, target_size):
    from transformers import MarianConfig, MarianMTModel

    config = MarianConfig(
        vocab_size=source_size,
        decoder_vocab_size=target_size,
        share_encoder_decoder_embeddings=source_size == target_size,
        d_model=shape.d_model,
        encoder_layers=shape.encoder_layers,
        decoder_layers=shape.decoder_layers,
        encoder_attention_heads=shape.n_heads,
        decoder_attention_heads=shape.n_heads,
        encoder_ffn_dim=shape.d_ff,
        decoder_ffn_dim=shape.d_ff,
        activation_function=shape.activation,
        dropout=shape.dropout,
        scale_embedding=True,
        pad_token_id=0,
        decoder_start_token_id=2,
        eos_token_id=3,
        forced_eos_token_id=None,
    )
    return MarianMTModel(config)


def train_one_epoch(name, run, *files):
    config, task, _ = RunFolder(Path(run)).open()
    examples = task.examples(task.read([*map(Path, files)], None), training=True)
    order = BatchOrder(examples, config.recipe.batch_tokens, None, seed=1)
    build = {"torch": TorchTransformer, "marian": marian}[name]
    model = build(config.architecture, *map(len, task.vocabularies()[:2])).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-4)
    for number in range(order.per_epoch):
        source, shifted, real, tokens = order.batch(number)
        wanted = torch.zeros(shifted.numel(), dtype=torch.long).index_copy_(0, real, tokens)
        if name == "torch":
            logits = model(source, shifted)
        else:
            logits = model(source, source != 0, decoder_input_ids=shifted, use_cache=False).logits
        loss = nn.functional.cross_entropy(
            logits.flatten(0, 1), wanted, ignore_index=0, label_smoothing=0.1
        )
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()


if __name__ == "__main__":
    train_one_epoch(*sys.argv[1:])
