"""ALiBi (Press et al., 2022): a score falls with distance, so no positions are needed.

toushi train lm text.txt --positions none --modify examples/alibi.py:alibi --out runs/alibi
"""

import torch

from toushi.nn import DecoderLayer, EncoderLayer, MultiHeadAttention, repeat_heads


class Alibi(MultiHeadAttention):
    observed = ("scores", "weights", "heads", "output")

    def attend(self, q, k, v, mask):  # each is (batch, heads, length, d_k)
        k, v = repeat_heads(k, self.n_heads), repeat_heads(v, self.n_heads)
        keys = torch.arange(k.size(2), device=q.device)
        queries = keys[k.size(2) - q.size(2) :]  # with a cache, only the last positions ask
        slopes = 2 ** (-8 * torch.arange(1, self.n_heads + 1, device=q.device) / self.n_heads)
        penalty = slopes[:, None, None] * (queries[:, None] - keys).abs()
        scores = self.observe("scores", q @ k.mT / q.size(3) ** 0.5 - penalty)
        if mask is not None:
            scores = scores.masked_fill(~mask[:, None], -torch.inf)
        return self.observe("weights", scores.softmax(-1)) @ v


def alibi(model):
    for layer in list(model.modules()):
        if isinstance(layer, EncoderLayer | DecoderLayer):
            old = layer.self_attention
            new = layer.self_attention = Alibi(old.query.in_features, old.n_heads)
            new.query, new.key, new.value, new.output = old.query, old.key, old.value, old.output
            new.kv_heads = (
                old.kv_heads
            )  # it keeps the old projections, which --init may have filled
    return model
