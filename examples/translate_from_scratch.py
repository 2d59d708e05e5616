"""Train a translator with nothing but torch and toushi.nn: python translate_from_scratch.py

The data is synthetic: Chinese numbers, and the same numbers in English words.
"""

import copy
import random

import torch
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from toushi.nn import Transformer, causal_mask, padding_mask

PAD, START, END = 0, 1, 2
DIGITS = "一二三四五六七八九"
ONES = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
SOURCE = ["<pad>", "<s>", "</s>", *DIGITS, "百", "十"]
TARGET = ["<pad>", "<s>", "</s>", *ONES, *TENS, "hundred"]


def make_pairs():
    for hundreds in range(9):
        for tens in range(8):
            chinese = f"{DIGITS[hundreds]}百{DIGITS[tens + 1]}十"
            english = [ONES[hundreds], "hundred", TENS[tens]]
            yield chinese, english
            yield from ((chinese + DIGITS[ones], [*english, ONES[ones]]) for ones in range(9))


def to_ids(sentences, vocabulary):
    rows = [torch.tensor([START, *map(vocabulary.index, words), END]) for words in sentences]
    return pad_sequence(rows, batch_first=True, padding_value=PAD)  # (batch, length)


def summed_loss(model, pairs):
    src, tgt = to_ids([s for s, _ in pairs], SOURCE), to_ids([t for _, t in pairs], TARGET)
    # Teacher forcing: the decoder reads the right answer so far, and predicts its next word.
    given, wanted = tgt[:, :-1], tgt[:, 1:]
    tgt_mask = padding_mask(given, PAD) & causal_mask(given.size(1))
    logits = model(src, given, padding_mask(src, PAD), tgt_mask)  # (batch, target, vocabulary)
    loss = F.cross_entropy(
        logits.flatten(0, 1), wanted.flatten(), ignore_index=PAD, reduction="sum"
    )
    return loss, (wanted != PAD).sum()


def train(model, pairs, optimizer):
    model.train()
    random.shuffle(pairs)
    for start in range(0, len(pairs), 32):
        loss, tokens = summed_loss(model, pairs[start : start + 32])
        optimizer.zero_grad()
        (loss / tokens).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()


@torch.no_grad()
def evaluate(model, pairs):
    loss, tokens = summed_loss(model.eval(), pairs)
    return (loss / tokens).item()


@torch.no_grad()
def translate(model, chinese):
    src, written = to_ids([chinese], SOURCE), [START]
    while written[-1] != END and len(written) < 10:  # greedy: always take the likeliest word
        written.append(model(src, torch.tensor([written]))[0, -1].argmax().item())
    return [TARGET[index] for index in written[1:] if index != END]


if __name__ == "__main__":
    random.seed(0)
    torch.manual_seed(0)
    pairs = list(make_pairs())
    random.shuffle(pairs)
    test, valid, training = pairs[:50], pairs[50:100], pairs[100:]
    model = Transformer(len(SOURCE), len(TARGET), d_model=64, n_layers=2, n_heads=4, d_ff=128)
    optimizer = torch.optim.Adam(model.parameters(), lr=5e-4)
    best_loss, best_weights = float("inf"), None
    for epoch in range(1, 31):
        train(model, training, optimizer)
        loss = evaluate(model, valid)
        print(f"epoch {epoch:2}  validation loss {loss:.3f}")
        if loss < best_loss:
            best_loss, best_weights = loss, copy.deepcopy(model.state_dict())
    model.load_state_dict(best_weights)
    for chinese, _ in test[:5]:
        print(chinese, "->", *translate(model, chinese))
    right = sum(translate(model, chinese) == english for chinese, english in test)
    print(f"{right} of {len(test)} unseen numbers are right")
