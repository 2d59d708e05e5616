"""The code of chapters 9 to 12 computes what toushi, torch and sacrebleu do."""

import copy
import random

import pytest
import torch
from guide.pages import run_chapter
from sacrebleu.metrics import BLEU, CHRF
from torch.testing import assert_close

from toushi import nn
from toushi.decoding.scorer import DecoderScorer
from toushi.decoding.search import beam_search, greedy_search
from toushi.tasks.translate.model import translation_loss
from toushi.tasks.translate.scores import score_translations
from toushi.training.schedules import paper_rate

PAD, START, END = 0, 1, 2
SOURCE = torch.tensor([[3, 4, 3, 4], [4, 3, PAD, PAD]])
TARGET = torch.tensor([[START, 3, END, PAD, PAD], [START, 4, 4, 3, END]])


def make_model(seed=0):
    torch.manual_seed(seed)
    return nn.Transformer(5, 5, d_model=8, n_layers=2, n_heads=2, d_ff=8, dropout=0.0)


def test_the_loss_is_toushis_sum_over_its_count():
    model, answers = make_model(), TARGET[:, 1:].flatten()
    real = (answers != PAD).nonzero().flatten()
    total, count = translation_loss(model, (SOURCE, TARGET[:, :-1], real, answers[real]), 0.0)
    assert_close(run_chapter(9)["translation_loss"](model, SOURCE, TARGET), total / count)


def make_scorer(model, source):
    return DecoderScorer(model, model.encoder(source), nn.padding_mask(source))


def test_the_searches_find_what_toushis_find():
    names, source = run_chapter(10), SOURCE[1:]
    limits = torch.tensor([[START]]), torch.tensor([3]), END
    differ = False
    for seed in range(4):
        model = make_model(seed).requires_grad_(False)
        model.output.bias[PAD] = -30  # a trained model never writes it
        (greedy,) = greedy_search(make_scorer(model, source), *limits)
        assert names["greedy_decode"](model, source, 3) == greedy.tokens
        assert names["beam_search"](model, source, 3, beam=1) == greedy.tokens
        # The two prune differently once a candidate ends, so this beam keeps every good one.
        (found,) = beam_search(make_scorer(model, source), *limits, beam=13, n_best=13)
        assert names["beam_search"](model, source, 3, beam=13) == found[0].tokens
        differ |= found[0].tokens != greedy.tokens
    assert differ


def test_the_cache_gives_the_scores_of_toushis():
    names, own = run_chapter(10), make_model().requires_grad_(False)
    page = names["Transformer"](5, 5, d_model=8, n_heads=2, d_ff=8, n_layers=2)
    for weight in own.parameters():
        weight.normal_(std=0.5)
    page.load_state_dict({k.replace("_residual.", "_"): x for k, x in own.state_dict().items()})
    decoder, scorer = names["CachedDecoder"](page, SOURCE[1:]), make_scorer(own, SOURCE[1:])
    for token in TARGET[1].tolist():
        expected = scorer.advance(torch.tensor([[token]]))[0]
        assert_close(decoder.step(token).log_softmax(0), expected, atol=1e-4, rtol=0)


def test_the_learning_rate_is_toushis():
    for step in (1, 99, 100, 101, 5000):
        rate = run_chapter(11)["learning_rate"](step, 64, 100)
        assert rate == pytest.approx(paper_rate(step, 64, 100))


@pytest.mark.parametrize("max_norm", [0.1, 1000.0])
def test_a_step_in_parts_is_a_step_on_the_whole_batch_with_torchs_clipping(max_norm):
    page = make_model()
    whole = copy.deepcopy(page)
    parts = list(zip(SOURCE.split(1), TARGET.split(1), strict=True))
    optimizer = torch.optim.SGD(page.parameters(), lr=9)
    loss = run_chapter(11)["train_step"](page, optimizer, parts, 0.5, max_norm)

    logits = whole(SOURCE, TARGET[:, :-1])
    expected = torch.nn.functional.cross_entropy(logits.mT, TARGET[:, 1:], ignore_index=PAD)
    expected.backward()
    torch.nn.utils.clip_grad_norm_(whole.parameters(), max_norm)
    torch.optim.SGD(whole.parameters(), lr=0.5).step()
    assert loss == pytest.approx(expected.item(), abs=1e-5)
    assert_close(page.state_dict(), whole.state_dict())


def test_a_step_in_mixed_precision_has_nearly_the_same_loss():
    model, step = make_model(), run_chapter(11)["train_step"]
    optimizer = torch.optim.SGD(model.parameters())
    full, mixed = (step(model, optimizer, [(SOURCE, TARGET)], 0, mixed=x) for x in (False, True))
    assert 0 < abs(full - mixed) < 0.1


def make_corpus(seed, words, space):
    """Return outputs and references. Some are empty, and some shorter than an n-gram."""
    draw = random.Random(seed)
    lengths = [draw.randrange(12) for _ in range(2 * (1 + seed))]
    texts = [space.join(draw.choices(words, k=length)) for length in lengths]
    return texts[::2], texts[1::2]


def test_bleu_and_chrf_are_sacrebleus():
    names, bleu, chrf = run_chapter(12), BLEU(smooth_method="none"), CHRF()
    bleus = []
    for seed in range(20):
        outputs, references = make_corpus(seed, ["a", "cat", "cats"], " ")
        bleus.append(bleu.corpus_score(outputs, [references]))
        assert names["bleu"](outputs, references) == pytest.approx(bleus[-1].score)
        expected = chrf.corpus_score(outputs, [references]).score
        assert names["chrf"](outputs, references) == pytest.approx(expected)
    assert {result.bp < 1 for result in bleus if result.score} == {True, False}


def test_chinese_by_characters_scores_as_in_toushi():
    names = run_chapter(12)
    outputs, references = make_corpus(30, "我猫。", "")
    page = {
        "bleu": names["bleu"](outputs, references, list),
        "chrf": names["chrf"](outputs, references),
    }
    assert page == pytest.approx(score_translations(outputs, references).metrics)
