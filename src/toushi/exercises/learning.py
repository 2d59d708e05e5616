"""Train a student's finished model on the demo's grammar, with their own loss and decoding."""

import random
import re
import time
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from toushi.data.grammar import sentence_pairs
from toushi.devices import manual_seed
from toushi.exercises.grades import END, PAD, START
from toushi.exercises.pieces.greedy_decode import decode
from toushi.exercises.probes.weights import sort_weights
from toushi.messages import Message, join_lines

FIRST_SENTENCE = "我有一只猫。"
HELD_OUT = 100
SHOWN = 4
D_MODEL, N_HEADS, D_FF, N_LAYERS = 48, 4, 96, 2
STEPS = 400
SECONDS = 40  # of the processor's time. On a slow computer, the schedule follows these.
BATCH_SIZE = 32
LEARNING_RATE = 0.004
WARMUP = 0.1  # as a share of the training


class Vocabulary:
    """Gives each token an id after PAD, START and END."""

    def __init__(self, texts: Iterable[str], split: Callable[[str], list[str]]) -> None:
        self.split = split
        self.tokens = ["<pad>", "<start>", "<end>", *sorted({x for y in texts for x in split(y)})]
        self.ids = {token: number for number, token in enumerate(self.tokens)}

    def encode(self, text: str) -> list[int]:
        return [self.ids[token] for token in self.split(text)]


def learn_grammar(names: dict[str, Any]) -> str:
    """Train, and return an account of how the model translates sentences that it has not seen."""
    pairs = sentence_pairs()
    random.Random(0).shuffle(pairs)
    pairs.sort(key=lambda pair: pair[0] != FIRST_SENTENCE)
    chinese = Vocabulary((source for source, _ in pairs), list)
    english = Vocabulary((target for _, target in pairs), re.compile(r"\w+|\S").findall)
    examples = [
        (torch.tensor(chinese.encode(source)), torch.tensor([START, *english.encode(target), END]))
        for source, target in pairs
    ]
    model = _build_model(names["Transformer"], len(chinese.tokens), len(english.tokens))
    started = time.monotonic()
    losses = _train(model.train(), names["translation_loss"], examples[HELD_OUT:])
    seconds = time.monotonic() - started
    translations = []
    with torch.no_grad():
        for source, _ in examples[:HELD_OUT]:
            ids = decode(names["greedy_decode"], model.eval(), source[None], 15)
            words = " ".join(english.tokens[number] for number in ids)
            translations.append(re.sub(r" (?=[.?])", "", words))
    tried = list(zip(pairs, translations, strict=False))
    account = Message(
        "homework-trained",
        "In {steps} steps and {seconds:.0f} s, the loss went from {first:.2f} to {last:.2f}. "
        "Your model has never seen these sentences:\n",
        steps=len(losses),
        seconds=seconds,
        first=losses[0],
        last=losses[-1],
    )
    shown = [f"  {source}  ->  {written}" for (source, _), written in tried[:SHOWN]]
    score = Message(
        "homework-right-translations",
        "\nOf {total} such sentences, it translates {right} exactly right.",
        total=HELD_OUT,
        right=sum(written == target for (_, target), written in tried),
    )
    return join_lines([account, *shown, score])


def _build_model(transformer: Any, source_vocab: int, target_vocab: int) -> nn.Module:
    """Set the starting weights. The checks accept any, even zeros, which cannot learn."""
    manual_seed(0)
    model = transformer(source_vocab, target_vocab, D_MODEL, N_HEADS, D_FF, N_LAYERS)
    matrices, _, biases = sort_weights(model, D_MODEL)
    for matrix in matrices:
        nn.init.normal_(matrix, std=D_MODEL**-0.5)
    for bias in biases:
        nn.init.zeros_(bias)
    return model


def _train(
    model: nn.Module, loss_of: Callable[..., Tensor], examples: list[tuple[Tensor, Tensor]]
) -> list[float]:
    optimizer = torch.optim.Adam(model.parameters(), betas=(0.9, 0.98), fused=True)
    shuffler = random.Random(0)
    losses: list[float] = []
    started = time.process_time()
    while (done := max((len(losses) + 1) / STEPS, (time.process_time() - started) / SECONDS)) <= 1:
        share = min(done / WARMUP, (1 - done) / (1 - WARMUP))
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * share
        sides = zip(*shuffler.sample(examples, BATCH_SIZE), strict=True)
        source, target = (pad_sequence(list(x), batch_first=True, padding_value=PAD) for x in sides)
        loss = loss_of(model, source, target)
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        losses.append(loss.item())
    return losses
