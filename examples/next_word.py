"""The commonest tutorial mistake: a next-word model that can see the next word.

python next_word.py
"""

import math

import torch
from torch import nn

from toushi.nn import Encoder, causal_mask

WORDS = ["我", "有", "一", "只", "猫", "爱", "吃", "苹果"]
SENTENCES = [
    torch.tensor([[0, 1, 2, 3, 4]]),
    torch.tensor([[0, 5, 6, 7]]),
]  # 我有一只猫, 我爱吃苹果


class NextWord(nn.Module):
    def __init__(self, causal):
        super().__init__()
        # 我 has id 0 here, so nothing may count as padding.
        self.encoder = Encoder(
            len(WORDS), d_model=256, n_layers=3, n_heads=8, d_ff=1024, pad_id=None
        )
        self.output = nn.Linear(256, len(WORDS))
        self.causal = causal

    def forward(self, ids):
        return self.output(self.encoder(ids, causal_mask(ids.size(1)) if self.causal else None))


def loss_per_token(model):
    logits = torch.cat([model(ids[:, :-1])[0] for ids in SENTENCES])
    return nn.functional.cross_entropy(logits, torch.cat([ids[0, 1:] for ids in SENTENCES]))


def train_and_show(causal):
    torch.manual_seed(0)
    model = NextWord(causal)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-3)
    for _ in range(100):
        optimizer.zero_grad()
        loss_per_token(model).backward()
        optimizer.step()
    model.eval().requires_grad_(False)
    print(f"  loss {loss_per_token(model):.4f}")
    for ids in SENTENCES:
        predicted = model(ids[:, :-1])[0].argmax(-1)
        print(" ", *(WORDS[i] for i in ids[0, :-1]), "->", *(WORDS[i] for i in predicted))
    print("  What follows 我?")
    for ids in (SENTENCES[0][:, :-1], SENTENCES[1][:, :-1], SENTENCES[0][:, :1]):
        chances = model(ids)[0, 0].softmax(-1)
        shown = " ".join(WORDS[i] for i in ids[0])
        print(f"    有 {chances[1]:4.0%}  爱 {chances[5]:4.0%}  when the input is {shown}")


if __name__ == "__main__":
    print("With no mask, the loss is beautiful and every word is right:")
    train_and_show(causal=False)
    print(
        "\nBut its answer for 我 changes with the words after 我: it reads ahead. Given 我 alone,\n"
        "nothing can know. Half the time 有 follows and half the time 爱, which costs ln 2 on two\n"
        f"of the seven words. No honest model gets below 2 ln 2 / 7 = {2 * math.log(2) / 7:.3f}.\n"
    )
    print("With a causal mask, the loss is worse and the model is honest:")
    train_and_show(causal=True)
