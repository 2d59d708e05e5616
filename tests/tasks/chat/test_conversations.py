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
