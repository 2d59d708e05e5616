"""The code of chapters 20 to 22 computes what toushi's own does."""

import copy
from types import SimpleNamespace

import pytest
import torch
from guide.pages import run_chapter
from torch.testing import assert_close

from toushi import nn
from toushi.data.chat_template import ChatTemplate, Turn
from toushi.data.tokenizers.bpe import END
from toushi.decoding.sampling import Sampler
from toushi.tasks.chat.encoding import ChatEncoder
from toushi.training import lora

IDS = torch.tensor([[0, 4, 2, 8, 1], [3, 3, 0, 7, 5]])
SIZES = {"d_model": 8, "n_heads": 2, "d_ff": 12, "n_layers": 2}


def make_model(vocab_size=9):
    torch.manual_seed(0)
    return nn.LanguageModel(vocab_size, dropout=0.0, **SIZES)


def test_the_language_model_is_toushis():
    page, own = run_chapter(20)["LanguageModel"](9, **SIZES), make_model()
    page.load_state_dict({k.removeprefix("decoder."): x for k, x in own.state_dict().items()})
    assert_close(page(IDS), own(IDS))


@pytest.mark.parametrize(
    "settings",
    [
        {"temperature": 1.7},
        {"temperature": 1.0, "top_k": 3},
        {"temperature": 1.0, "top_p": 0.01},
        {"temperature": 0.6, "top_p": 0.9},
        {"temperature": 2.0, "top_k": 8, "top_p": 0.7},
    ],
)
def test_the_probabilities_are_those_that_toushi_draws_from(settings):
    logits = torch.randn(20, generator=torch.Generator().manual_seed(0))
    expected = Sampler(**settings).probabilities(logits).float()
    assert_close(run_chapter(20)["probabilities"](logits, **settings), expected)


@pytest.mark.parametrize("rank", [1, 4])
def test_lora_trains_computes_and_merges_as_toushis_does(rank):
    own = make_model()
    page = copy.deepcopy(own)
    added = run_chapter(21)["add_lora"](page, rank)
    assert_close(page(IDS), own(IDS))
    lora.attach(own, rank, seed=0, old_rows={})
    layers = {name: part for name, part in page.named_modules() if part in added}
    for name, layer in layers.items():
        theirs = own.get_submodule(name)
        with torch.no_grad():
            layer.down.weight.copy_(theirs.lora_down)
            layer.up.weight.copy_(theirs.lora_up.normal_(std=0.02))

    def count_trained(model):
        return sum(weight.numel() for weight in model.parameters() if weight.requires_grad)

    assert count_trained(page) == count_trained(own) > 0
    assert_close(page(IDS), own(IDS))
    merged = lora.merge_weights(own)
    for name, layer in layers.items():
        assert_close(layer.merged_weight(), merged[f"{name}.weight"])


CHATML = ChatTemplate(
    "{% for turn in messages %}<|im_start|>{{ turn.role }}\n{{ turn.content }}<|im_end|>\n"
    "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
CONVERSATION = [
    Turn("system", "要简短"),
    Turn("user", "你好"),
    Turn("assistant", "你好呀"),
    Turn("user", "再见"),
    Turn("assistant", "好\n再见"),
]


def test_the_template_writes_what_toushi_does_with_chatml():
    for count in (2, 3, 4, 5):
        messages = CONVERSATION[:count]
        assert run_chapter(22)["render"](messages) == CHATML.render(messages)


def test_the_loss_counts_the_tokens_that_toushi_marks():
    names = run_chapter(22)
    pieces, marks = names["mark_answers"](CONVERSATION)
    tokens = sorted(set(pieces) - {"<|im_end|>"})
    tokens.insert(END, "<|im_end|>")

    def encode(texts):
        return [[tokens.index(piece) for piece in names["split"](text)] for text in texts]

    encoder = ChatEncoder(SimpleNamespace(pieces=tokens, encode=encode), CHATML, [END])
    ((own_ids, own_marks),) = encoder.mark_answers(CONVERSATION)
    ids = [tokens.index(piece) for piece in pieces]
    assert (ids[:-1], marks) == (own_ids, [*own_marks, False])  # toushi drops the last line break

    model, ids = make_model(len(tokens)), torch.tensor(ids)
    places = [place for place, mark in enumerate(own_marks) if mark]
    losses = [-model(ids[None, :place])[0, -1].log_softmax(0)[ids[place]] for place in places]
    assert_close(names["chat_loss"](model, ids, torch.tensor(marks)), torch.stack(losses).mean())
