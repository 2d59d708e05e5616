import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from toushi.data.batching import BatchOrder, Examples, group_by_length
from toushi.data.sampling import Stream
from toushi.data.sequences import Sequences, pad

LENGTHS = st.lists(st.tuples(st.integers(1, 40), st.integers(1, 40)), min_size=1, max_size=80)


@given(LENGTHS, st.integers(1, 200), st.integers(0, 3))
def test_each_example_comes_once_an_epoch_within_the_token_limit(lengths, limit, epoch):
    lengths = np.array(lengths)
    order = BatchOrder(Examples(lengths, None), limit, None, seed=1)
    batches = [order.rows(epoch * order.per_epoch + place) for place in range(order.per_epoch)]
    assert sorted(np.concatenate(batches)) == list(range(len(lengths)))
    assert all(len(rows) == 1 or len(rows) * lengths[rows].max() <= limit for rows in batches)


def test_epochs_and_seeds_differ():
    def first_rows(seed, epoch):
        return BatchOrder(Examples(np.ones(100), None), None, 10, seed).rows(10 * epoch).tolist()

    assert first_rows(1, 0) == first_rows(1, 0)
    assert first_rows(1, 0) not in (first_rows(1, 1), first_rows(2, 0))


@given(st.lists(st.lists(st.integers(1, 70_000), min_size=1), min_size=2))
def test_stored_sequences_come_back_padded(sequences):
    stored = Sequences()
    stored.extend(sequences[:1])
    stored.extend(sequences[1:])
    assert stored.pad_rows(np.arange(len(sequences))[::-1]).equal(pad(sequences[::-1]))


def test_held_out_examples_share_no_key_with_the_rest():
    items = [(number % 150, number) for number in range(400)]
    rest, held = Stream("items", items, 400).hold_out()
    assert sorted([*rest, *held]) == sorted(items)
    assert held.count > 10
    assert not {key for key, _ in rest} & {key for key, _ in held}


def test_rounded_rows_give_fewer_shapes_and_lose_no_example():
    lengths = np.random.default_rng(0).integers(3, 60, 20_000)
    plain, rounded = (group_by_length(lengths, 2000, round_rows=x) for x in (False, True))
    assert sorted(np.concatenate(rounded)) == list(range(len(lengths)))
    assert len({*map(len, rounded)}) < len({*map(len, plain)}) / 1.5
    assert all(1600 < len(rows) * lengths[rows].max() <= 2000 for rows in rounded[:-1])
