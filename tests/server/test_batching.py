import asyncio
from concurrent.futures import ThreadPoolExecutor

from toushi.server.batching import CHARACTERS_AT_ONCE, Batcher


def served(*requests):
    """Each request's answer or error, and the batches that the model got."""
    batches = []

    async def predict(texts, options, unwanted):
        batches.append(texts)
        await asyncio.sleep(0)
        if options.get("bad"):
            raise ValueError
        return [text.upper() for text in texts]

    async def clients():
        batcher = Batcher(predict)
        asked = (batcher(texts, options, lambda: False) for texts, options in requests)
        return await asyncio.gather(*asked, return_exceptions=True)

    with ThreadPoolExecutor() as pool:  # the browser of other tests has this thread's loop
        return pool.submit(asyncio.run, clients()).result(), batches


def test_requests_share_a_batch_if_their_options_are_the_same():
    answers, batches = served((["a", "b"], {}), (["c"], {"bad": 1}), (["d"], {}), ([], {}))
    assert (answers[0], type(answers[1]), answers[2:]) == (["A", "B"], ValueError, [["D"], []])
    assert sorted(batches[0]) == ["a", "b", "d"]


def test_a_long_request_does_not_starve_short_ones_nor_they_it():
    long = ["x" * CHARACTERS_AT_ONCE] * 9
    answers, batches = served((long, {}), (["a"], {}), (["b"], {"beam": 1}))
    assert (batches[0], batches[1]) == ([long[0], "a"], ["b"])
    assert answers[0] == [text.upper() for text in long]
