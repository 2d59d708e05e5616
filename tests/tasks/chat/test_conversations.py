import json

import pytest

import toushi
from toushi.tasks.chat.conversations import read_conversations

PROMPT, ANSWER = "Translate.\n\n猫", 'A "cat", or so'
ALPACA = {"instruction": "Translate.", "input": "猫", "output": ANSWER}
MESSAGES = [{"role": "user", "content": PROMPT}, {"role": "assistant", "content": ANSWER}]
SHARED = [{"from": "human", "value": PROMPT}, {"from": "gpt", "value": ANSWER}]
PARTS = [MESSAGES[0], {"role": "Assistant", "content": [{"type": "text", "text": ANSWER}]}]


def read(tmp_path, name, text, columns=None):
    (tmp_path / name).write_text(text, "utf-8")
    return list(read_conversations([tmp_path / name], columns))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", json.dumps(ALPACA)),
        ("a.JSONL", "\ufeff\r\n" + json.dumps({k.title(): v for k, v in ALPACA.items()}) + "\r\n"),
        ("a.json", json.dumps([ALPACA], indent=2)),
        ("a.json", json.dumps({"messages": MESSAGES})),
        ("a.jsonl", json.dumps({"messages": [*PARTS, MESSAGES[0]]})),
        ("a.jsonl", json.dumps({"conversations": SHARED})),
        ("a.jsonl", json.dumps({"prompt": PROMPT, "completion": ANSWER})),
        ("a.csv", 'My data\n\nOutput;Instruction;Input\n"A ""cat"", or so";Translate.;猫\n'),
        ("a.csv", f'id,问题,回答\n1,"{PROMPT}","A ""cat"", or so"\n'),
        ("a.csv", f'input,output\n"{PROMPT}","A ""cat"", or so"\n'),
    ],
)
def test_every_layout_gives_the_same_conversation(tmp_path, name, text):
    (found,) = read(tmp_path, name, text)
    assert found.messages == [("user", PROMPT), ("assistant", ANSWER)]


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"instruction": "Say", "output": " "}, "no answer"),
        ({"messages": MESSAGES[:1]}, "no answer"),
        ({"output": "Yes"}, "no prompt"),
        ({"messages": [{"role": "tool"}, *MESSAGES]}, "the role 'tool'"),
        ({"prompt": "\ud800", "answer": "Yes"}, "other than text"),
        (ALPACA | {"history": ["Hi", "Hello"]}, "answer] pairs"),
        (ALPACA | {"weight": 0}, "no answer to learn"),
        ({"messages": [MESSAGES[0], MESSAGES[1] | {"weight": 0}]}, "no answer to learn"),
        ({"messages": [MESSAGES[0], MESSAGES[1] | {"weight": 0.5}]}, "other than 0 or 1"),
        (7, "no list of objects"),
    ],
)
def test_an_unusable_row_is_named_and_many_are_an_error(tmp_path, capsys, record, cause):
    good, bad = json.dumps(ALPACA) + "\n", json.dumps(record) + "\n"
    assert len(read(tmp_path, "a.jsonl", good + bad + good)) == 2
    assert f"{cause} (line 2)" in capsys.readouterr().err
    with pytest.raises(toushi.InputError, match=cause):
        read(tmp_path, "a.jsonl", good + 3 * bad)


def test_broken_json_is_found_by_its_line(tmp_path):
    with pytest.raises(toushi.InputError, match="line 2: not valid JSON"):
        read(tmp_path, "a.jsonl", json.dumps(ALPACA) + "\n{")


@pytest.mark.parametrize("history", [[[PROMPT, ANSWER]], MESSAGES])
def test_a_history_gives_the_earlier_turns(tmp_path, capsys, history):
    record = {"system": "Be brief.", "query": "And 狗?", "response": "Dog", "history": history}
    (found,) = read(tmp_path, "a.jsonl", json.dumps(record))
    assert found.messages == [
        ("system", "Be brief."),
        ("user", PROMPT),
        ("assistant", ANSWER),
        ("user", "And 狗?"),
        ("assistant", "Dog"),
    ]
    assert "ignored" not in capsys.readouterr().err


def test_an_answer_of_weight_0_is_never_the_one_that_is_scored(tmp_path):
    wrong = [MESSAGES[0], {"role": "assistant", "content": "A dog", "weight": 0}]
    (found,) = read(tmp_path, "a.jsonl", json.dumps({"messages": MESSAGES + wrong}))
    assert found.answer == ANSWER


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", 3 * (json.dumps(ALPACA | {"name": "a", "tools": ["b"]}) + "\n")),
        ("a.json", json.dumps(3 * [{"messages": [x | {"name": "a"} for x in SHARED], "tools": 1}])),
        ("a.csv", "name,question,answer,tools\n" + 3 * "a,Why?,Because.,b\n"),
    ],
)
def test_ignored_fields_are_named_once(tmp_path, capsys, name, text):
    assert len(read(tmp_path, name, text)) == 3
    assert capsys.readouterr().err.count("these fields are ignored: name, tools.") == 1
