"""OpenAI's own client, against our server."""

from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

ASKED = {"model": "any", "messages": [{"role": "user", "content": "tell me the sky?"}]}
TOOL = {"type": "function", "function": {"name": "get_time"}}


@pytest.fixture
def client(run_of, serve):
    address = f"{serve(run_of('chat')[0]).base_url}/v1"
    direct = openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(base_url=address, api_key="any", max_retries=0, http_client=direct)


@pytest.mark.parametrize(
    ("extra", "text", "reason"),
    [
        ({}, "It is blue.", "stop"),
        ({"tools": [TOOL]}, "It is blue.", "stop"),
        ({"tools": [TOOL], "tool_choice": "auto"}, "It is blue.", "stop"),
        ({"tools": [TOOL], "tool_choice": "none"}, "It is blue.", "stop"),
        ({"stop": ["x", "s b"], "max_tokens": 99_999}, "It i", "stop"),
        ({"max_completion_tokens": 1}, None, "length"),
    ],
)
def test_an_answer_is_the_same_whole_and_streamed(client, extra, text, reason):
    whole = client.chat.completions.create(**ASKED, **extra)
    options = {"stream": True, "stream_options": {"include_usage": True}}
    *chunks, last = client.chat.completions.create(**ASKED, **extra, **options)
    streamed = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    assert whole.choices[0].message.content == streamed == (text or streamed)
    assert whole.choices[0].finish_reason == chunks[-1].choices[0].finish_reason == reason
    assert whole.usage == last.usage
    assert (whole.usage.completion_tokens == 1) == (text is None)


def test_answers_that_take_turns_equal_those_of_chat(client, run_of):
    def ask(seed):
        found = client.chat.completions.create(**ASKED, temperature=3, seed=seed, max_tokens=20)
        return found.choices[0].message.content

    run, options = run_of("chat")[0], {"temperature": 3, "max_new_tokens": 20}
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(ask, range(6)))
    assert found == [run.chat(ASKED["messages"], seed=seed, **options) for seed in range(6)]
    assert len(set(found)) > 1


def test_streams_that_are_left_free_their_turns(client):
    for _ in range(6):
        with client.chat.completions.create(**ASKED, temperature=99, stream=True) as stream:
            next(stream), next(stream)
    assert client.chat.completions.create(**ASKED, timeout=30).choices[0].finish_reason == "stop"


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ({"messages": [{"role": "user", "content": "sky " * 99}], "stream": True}, "context holds"),
        ({"messages": [{"role": "tool", "content": "7"}]}, "role 'tool'"),
        ({"n": 2}, "body.n"),
        ({"tools": [TOOL], "tool_choice": "required"}, "body.tool_choice"),
        ({"tools": [TOOL], "tool_choice": TOOL}, "body.tool_choice"),
        ({"temperature": -1}, "temperature"),
    ],
)
def test_a_refusal_reaches_the_client_with_its_cause(client, extra, cause):
    with pytest.raises(openai.BadRequestError) as refusal:
        client.chat.completions.create(**ASKED | extra)
    assert cause in refusal.value.body["message"]


def test_the_run_is_the_one_model(client):
    (model,) = client.models.list()
    assert client.models.retrieve(model.id).id == "run"
    with pytest.raises(openai.NotFoundError):
        client.models.retrieve("another")
