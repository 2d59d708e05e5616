"""`toushi learn`, and the run that it makes."""

import json
import shutil

import ctranslate2
import pytest
from marians import new_marian
from samples import grammar_pairs, write_pairs

import toushi

CORRECTIONS = [
    ("我有一只鳄。", "I have a crocodile."),
    ("她今天会喝咖啡。", "She will sip café today."),
    ("你爱看书吗？他想要两支笔。", "Are books your love? He would like two pens."),
]
SOURCES = [source for source, _ in CORRECTIONS]
TARGETS = [target for _, target in CORRECTIONS]


def count_right(run):
    sources, targets = zip(*grammar_pairs()[:200], strict=True)
    rows = zip(run.predict(sources, beam=1), targets, strict=True)
    return sum(output == target for output, target in rows if "coffee" not in target)


def without_data(run, folder):
    """A copy of the run, whose training file is gone."""
    config = shutil.copytree(run.path, folder) / "config.json"
    config.write_text(config.read_text().replace("train.tsv", "gone.tsv"))
    return toushi.load(folder)


@pytest.fixture(scope="module")
def learned(translator, once):
    def learn(folder):
        data = write_pairs(folder / "fixes.tsv", [(SOURCES[0], "Earlier."), *CORRECTIONS])
        return translator.learn(data, out=folder / "run").path

    return toushi.load(once("learned", learn))


@pytest.mark.slow
def test_the_corrections_come_back_and_other_text_stays(translator, learned):
    assert learned.predict(SOURCES) == TARGETS
    assert count_right(learned) >= 0.97 * count_right(translator)
    (other,) = learned.predictor()("他想要一只黑色的鳄。")
    assert (other.output, other.unknown_words) == ("He wants a black crocodile.", [])
    assert other.confidence > 0.5
    held = b"".join(file.read_bytes() for file in learned.path.rglob("*") if file.is_file())
    assert [text for text in SOURCES + TARGETS if text.encode() in held] == []


@pytest.mark.slow
def test_it_is_a_whole_run(learned, pairs_file, tmp_path):
    assert "nearest_source" in learned.evaluate(pairs_file, beam=1)["baselines"]
    assert "not-probed" not in json.dumps(learned.diagnose())
    assert "<html" in (learned.path / "report.html").read_text("utf-8")
    learned.export(tmp_path / "out")
    tokenizer = toushi.Tokenizer((learned.path / "tokenizer.model").read_bytes())
    pieces = [tokenizer.pieces[index] for index in tokenizer.encode(SOURCES[1:2])[0]]
    (result,) = ctranslate2.Translator(str(tmp_path / "out")).translate_batch([pieces])
    assert "".join(result.hypotheses[0]).replace("▁", " ").strip() == TARGETS[1]
    with pytest.raises(toushi.InputError, match="not resume"):
        toushi.resume(learned.path, steps=1000)


@pytest.mark.slow
def test_it_learns_again_and_says_what_has_changed(learned, cli, tmp_path):
    data = tmp_path / "more.csv"
    data.write_text("They fancy tea.,他们喜欢喝茶。\n", "gbk")  # reversed, and not UTF-8
    result = cli("learn", learned.path, data, "--encoding", "gbk", "--out", tmp_path / "run")
    assert result.code == 0
    assert "On 1 correction: 1 now come back exactly (0 did before)" in result.err
    run = toushi.load(tmp_path / "run")
    bleu = json.loads((run.path / "summary.json").read_bytes())["metrics"]["bleu"]
    assert f"to {bleu:.4g}." in result.err
    assert run.predict([*SOURCES, "他们喜欢喝茶。"]) == [*TARGETS, "They fancy tea."]


@pytest.mark.slow
def test_it_does_no_harm_when_the_training_file_is_gone(translator, tmp_path, capsys):
    data = write_pairs(tmp_path / "fixes.tsv", CORRECTIONS)
    run = without_data(translator, tmp_path / "copy").learn(data, out=tmp_path / "run")
    said = capsys.readouterr().err
    assert "gone.tsv has changed or gone" in said
    assert "loss went from" in said
    assert run.predict(SOURCES) == TARGETS
    assert count_right(run) >= 0.95 * count_right(translator)
    assert json.loads((run.path / "summary.json").read_bytes())["metrics"] == {}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Recommended")
def test_an_imported_model_learns_characters_that_it_lacks(tmp_path):
    model, _ = new_marian(tmp_path / "theirs", grammar_pairs()[:300], 120, init_std=0.2)
    model.save_pretrained(tmp_path / "theirs")
    imported = toushi.import_model(tmp_path / "theirs", out=tmp_path / "start")
    data = write_pairs(tmp_path / "fixes.tsv", [("鳄。", "Zoë")])
    run = imported.learn(data, out=tmp_path / "run")
    assert run.predict(["鳄。"]) == ["Zoë"]
    run.export(tmp_path / "out")


@pytest.mark.slow
def test_init_on_a_few_pairs_learns_them_or_says_what_it_forgot(translator, tmp_path, capsys):
    data = write_pairs(tmp_path / "fixes.tsv", [("他们喜欢喝茶。", "They love to drink tea.")])
    start = {"init": translator.path, "device": "cpu"}
    run = toushi.train("translate", data, out=tmp_path / "learned", minutes=5, **start)
    assert "clearly worse" not in capsys.readouterr().err
    assert run.predict("他们喜欢喝茶。") == ["They love to drink tea."]
    assert count_right(run) >= 0.95 * count_right(translator)

    toushi.train("translate", data, out=tmp_path / "trained", steps=12, lr=0.05, **start)
    assert "clearly worse on such text. To keep what it knew" in capsys.readouterr().err


def test_bad_input_is_refused_before_any_work(translator, tmp_path, monkeypatch):
    data = write_pairs(tmp_path / "fixes.tsv", CORRECTIONS)
    russian = write_pairs(tmp_path / "ru.tsv", [("У меня есть кошка.", "I have a cat.")] * 3)
    monkeypatch.setattr("toushi.training.corrections.MAX_CORRECTIONS", 2)
    for files, out, words in (
        ([data], translator.path, "already holds a run"),
        ([], tmp_path / "run", "Name the file"),
        ([russian], tmp_path / "run", "another language pair"),
        ([data], tmp_path / "run", "more than the 2"),
    ):
        with pytest.raises(toushi.InputError, match=words):
            translator.learn(*files, out=out)
    assert not (tmp_path / "run").exists()
