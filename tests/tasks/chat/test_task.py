import json
import shutil

import numpy as np
import pytest
import torch
from samples import conversations, write_conversations
from torch.nn import functional as F

import toushi
from toushi.data.chat_template import ChatTemplate, Turn
from toushi.tasks.chat.encoding import ChatEncoder

TWO_TURNS = [Turn("system", "Be brief."), Turn("user", "sky?"), Turn("assistant", "Blue.")]
TWO_TURNS += [Turn("user", "snow?"), Turn("assistant", "White.")]


@pytest.fixture
def chat(run_of):
    return run_of("chat")[0]


def answers_in(task, marked):
    spelt = [b"</s>" if piece == "</s>" else x for piece, x in pieces_of(task)]
    return [b"".join(spelt[n] for n in np.array(ids)[marks]).decode() for ids, marks in marked]


def pieces_of(task):
    return zip(task.tokenizer.pieces, task.tokenizer.piece_bytes, strict=True)


@torch.no_grad()
def test_the_loss_counts_the_answers_and_their_ends_alone(chat, tmp_path):
    task = chat._task
    ((ids, marks),) = marked = task._encoder.mark_answers(TWO_TURNS)
    assert answers_in(task, marked) == ["Blue.</s>White.</s>"]
    path = write_conversations(tmp_path / "a.jsonl", [[x._asdict() for x in TWO_TURNS]])
    batch = task.examples(task.read([path], None), training=False).batch(np.array([0]), None)
    ids, loss = torch.tensor(ids), task.loss(chat.model, batch, 0.0)
    each = F.cross_entropy(chat.model(ids[None])[0, :-1], ids[1:], reduction="none")
    assert loss.terms == sum(marks)
    assert loss.total.item() == pytest.approx(each[marks[1:]].sum().item(), rel=1e-4)


def test_an_answer_of_weight_0_is_read_but_not_learned(chat, tmp_path):
    task, turns = chat._task, [x._asdict() for x in TWO_TURNS]
    turns[-3]["weight"] = 0
    data = task.read([write_conversations(tmp_path / "a.jsonl", [turns])], None)
    given, _, labels = task.examples(data, training=False).batch(np.array([0]), None)
    assert "Blue." in task.tokenizer.decode(given[0].tolist())
    assert answers_in(task, [(labels.tolist(), [True] * len(labels))]) == ["White.</s>"]


def test_a_conversation_that_is_too_long_is_encoded_once(chat, tmp_path, monkeypatch, capsys):
    task, exchange = chat._task, [x._asdict() for x in TWO_TURNS[-2:]]
    data = task.read([write_conversations(tmp_path / "a.jsonl", [exchange, 200 * exchange])], None)
    sizes, render = [], ChatTemplate.render
    monkeypatch.setattr(ChatTemplate, "render", lambda t, x: sizes.append(len(x)) or render(t, x))
    assert len(task.examples(data, training=False).lengths) == 1
    assert "longer than the context" in capsys.readouterr().err
    assert sum(sizes) < 2 * 400


def test_a_template_that_rewrites_the_past_gets_a_sequence_for_each_answer(chat):
    source = "{{ messages | selectattr('role', '==', 'user') | list | length }}"
    source += "{% for x in messages %}{{ x.content }}\n{% endfor %}"
    encoder = ChatEncoder(chat._task.tokenizer, ChatTemplate(source), [3])
    assert answers_in(chat._task, encoder.mark_answers(TWO_TURNS)) == [
        "Blue.\n</s>",
        "White.\n</s>",
    ]


def test_predict_answers_each_line_with_one(chat, cli):
    result = cli("predict", chat.path, stdin=b"tell me the sky?\n\nnow the snow?\n")
    assert result.out == "It is blue.\n\nIt is white.\n"
    wild = cli("predict", chat.path, "--temperature", 99, "--seed", 4, "--json", "sky?")
    assert "cut off" in json.loads(wild.out)["notices"][0]


def test_a_message_longer_than_the_context_is_refused(chat):
    with pytest.raises(toushi.InputError, match="context holds 64"):
        chat.predict(["sky?", "sky " * 99])


def test_a_conversation_longer_than_the_context_is_named_before_training(chat, tmp_path, cli):
    long = [{"role": "user", "content": "sky " * 99}, {"role": "assistant", "content": "No."}]
    data = write_conversations(tmp_path / "a.jsonl", [*conversations(5, 0), long, long, long])
    result = cli("train", "chat", data, "--init", chat.path, "--out", tmp_path / "run")
    assert "3 longer than the context of 64 tokens (line 6, line 7, line 8)" in result.err
    assert (result.code, (tmp_path / "run").exists()) == (2, False)


@pytest.fixture(scope="module")
def instructed(once, run_of):
    def train(folder):
        data = write_conversations(folder / "a.jsonl", conversations(300, 0))
        settings = {"init": run_of("lm")[0].path, "max_length": 80, "precision": "fp32", "lr": 0.01}
        return toushi.train("chat", data, out=folder / "run", steps=150, **settings).path

    return toushi.load(once("instructed", train))


def test_a_language_model_of_ones_own_can_be_instructed(instructed):
    assert instructed.predict(["tell me sky?", "now the coal?"]) == ["It is blue.", "It is black."]


def test_a_conversation_remembers_forgets_and_survives_a_long_message(chat, cli, monkeypatch):
    asked, reply = [], toushi.Predictor.reply
    monkeypatch.setattr(
        toushi.Predictor, "reply", lambda self, x, **rest: asked.append(x) or reply(self, x, **rest)
    )
    lines = ["tell me sky?", *["now the coal?"] * 4, "sky " * 99, "/new", "", "tell me snow?"]
    result = cli("chat", chat.path, stdin="\n".join(lines).encode())
    assert [len(messages) for messages in asked] == [1, 3, 5, 7, 9, 11, 1]
    assert asked[1][1] == {"role": "assistant", "content": "It is blue."}
    assert result.out.endswith("\nIt is white.\n")
    assert "messages are left out" in result.err
    assert (result.code, "context holds 64" in result.err) == (2, True)


def test_only_a_chat_run_converses(chat, translator, cli):
    assert chat.chat([{"role": "user", "content": "tell me sky?"}]) == "It is blue."
    assert "holds no conversation" in cli("chat", translator.path).err
    with pytest.raises(toushi.InputError, match="must be the user's"):
        chat.chat([])


def test_evaluate_shows_the_starting_model_while_it_is_there(chat, run_of, tmp_path, capsys):
    start, data = shutil.copytree(chat.path, tmp_path / "start"), run_of("chat")[1].test
    tuned = toushi.train("chat", data, out=tmp_path / "run", init=start, steps=1, lr=0.3)
    result = tuned.evaluate(data)
    assert result["metrics"] != result["baselines"]["starting_model"]
    assert result["baselines"]["starting_model"] == chat.evaluate(data)["metrics"]
    shutil.copy(tuned.path / "model.safetensors", start)
    assert "starting_model" not in tuned.evaluate(data)["baselines"]
    assert "has changed or gone" in capsys.readouterr().err
