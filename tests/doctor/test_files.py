"""`toushi doctor FILE.py`, with no other argument."""

import json
import re
import sys
from pathlib import Path

import pytest

from toushi.doctor.examination import Examination

PASTED = Path(__file__).with_name("pasted")
CONFIGURED = (PASTED / "configured.py").read_text()
DEFINITIONS, _, _ = CONFIGURED.partition('if __name__ == "__main__":')


@pytest.fixture
def doctor(cli, tmp_path, monkeypatch):
    """Return the findings' codes and the notes, or the error. These tests are not of the probes."""
    monkeypatch.setattr(Examination, "_check_learning", lambda _: None)

    def examine(source, path="mine.py", name=""):
        (tmp_path / path).write_text(source)
        result = cli("doctor", f"{tmp_path / path}{name}", "--json")
        if result.code == 2:
            return None, result.err
        found = json.loads(result.out)
        return [x["code"] for x in found["findings"]], " ".join(
            x["evidence"] for x in found["notes"]
        )

    return examine


def test_a_huge_model_is_made_small_and_its_guard_neither_trains_nor_saves(doctor, tmp_path):
    codes, notes = doctor(CONFIGURED)
    assert codes == []
    assert "Network was examined as --kind causal --vocab-size 77" in notes
    assert "built with block_size=64, n_layer=2, n_head=4, n_embd=32" in notes
    assert [path.name for path in tmp_path.iterdir()] == ["mine.py"]
    assert doctor(CONFIGURED.replace(".tril()", ".tril(1)"))[0] == ["future-leak"]


@pytest.mark.parametrize(
    ("ending", "vocab_size"),
    [
        ("", 300),
        ("del GPTConfig", 50),
        ("def main():\n  settings = GPTConfig(66)\n  model = Network(settings)", 66),
        ("def make_model(n_words=55):\n  return Network(GPTConfig(n_words, 32, 1, 2, 16))", 55),
        ("words = open('lost').read()\nmodel = Network(GPTConfig(len(words)))", 300),
    ],
)
@pytest.mark.slow
def test_the_config_is_the_files_own_or_its_default_or_a_guess(doctor, ending, vocab_size):
    codes, notes = doctor(DEFINITIONS + ending)
    assert codes == []
    assert f"--vocab-size {vocab_size}." in notes


def test_a_finding_is_chinese_throughout_and_its_json_is_not(doctor, cli, tmp_path):
    doctor(CONFIGURED.replace(".tril()", ".tril(1)"))
    command = ["doctor", tmp_path / "mine.py", "--lang"]
    text = cli(*command, "zh").out
    assert "future-leak" in text
    assert "前面位置的 logits 变化了" in text
    assert not re.search(r"\b(the|of|and|with|by)\b", text)
    assert cli(*command, "zh", "--json").out == cli(*command, "en", "--json").out


def test_sizes_in_variables_under_the_guard_are_read(doctor, tmp_path):
    source = (PASTED / "characters.py").read_text().partition("model = GPT()")[0]
    source = source.replace("vocab_size, block_size, n_embd, n_head = 50, 32, 32, 4", "")
    guard = """if __name__ == "__main__":
    letters = sorted(set("the quick brown fox"))
    vocab_size, block_size = len(letters), 32
    n_embd, n_head = 4096, 64
    Path(__file__).with_name("log").touch()
    """
    codes, notes = doctor(source + guard)
    assert codes == []
    assert "--vocab-size 16" in notes
    assert "n_embd=32, n_head=4" in notes
    assert not (tmp_path / "log").exists()


@pytest.mark.parametrize("package", ["..layers", "mine.layers"])
def test_a_file_imports_from_its_own_package(doctor, tmp_path, package):
    (tmp_path / "mine/models").mkdir(parents=True)
    layers, _, network = DEFINITIONS.partition("class Network")
    (tmp_path / "mine/layers.py").write_text(layers.replace("from no_such_plots import plot", ""))
    source = f"from {package} import *\nclass Network{network}"
    assert doctor(source, "mine/models/mine.py")[0] == []
    assert "mine" not in sys.modules


@pytest.mark.slow
def test_parts_that_a_model_is_given_are_built_too(doctor):
    whole = """
class Whole(nn.Module):
    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, ids):
        return self.network(ids)
"""
    assert "Whole was examined" in doctor(DEFINITIONS + whole)[1]


@pytest.mark.slow
def test_a_missing_package_may_serve_an_annotation(doctor):
    source = DEFINITIONS.replace("def forward(self, ids):", "def forward(self, ids: plot.Ids):")
    assert doctor(source)[0] == []


def test_a_file_that_names_a_gpu_needs_none(doctor):
    on_a_gpu = 'self.words(ids.cuda()).to("cuda:0") + torch.zeros(1, device=torch.device("cuda"))'
    assert doctor(CONFIGURED.replace("self.words(ids)", on_a_gpu))[0] == []


@pytest.mark.slow
def test_a_model_of_transformers_is_made_small(doctor):
    source = "import transformers as t\nmodel = t.LlamaForCausalLM(t.LlamaConfig())"
    codes, notes = doctor(source)
    assert codes == []
    assert "num_hidden_layers=2" in notes


@pytest.mark.slow
def test_a_model_that_is_passed_over_is_named(doctor):
    other = DEFINITIONS[DEFINITIONS.index("class Network") :].replace("Network", "Other")
    assert "examined Network, and not Other" in doctor(DEFINITIONS + other)[1]
    assert "Other was examined" in doctor(DEFINITIONS + other, name=":Other")[1]


@pytest.mark.slow
def test_sizes_that_no_longer_fit_together_are_no_finding(doctor):
    source = DEFINITIONS.replace("12_288", "48").replace("n_head: int = 96", "n_head: int = 6")
    codes, notes = doctor(source.replace("nn.Linear(config.n_embd, 3", "nn.Linear(48, 3"))
    assert codes == []
    assert "n_embd" not in notes


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("size = 3", "found no torch.nn.Module"),
        (DEFINITIONS.replace("config.vocab_size, config.n_embd", "10**6, 10**3"), "has over"),
        (
            DEFINITIONS.replace("return x + mixed", "return plot(x) + mixed"),
            "'plot' is not defined",
        ),
        (DEFINITIONS.replace("self.n_head, self.qkv =", "plot(); x ="), "'no_such_plots'"),
    ],
    ids=["no model", "too large", "cannot be called", "cannot be built"],
)
def test_a_file_that_cannot_be_examined_is_exit_two(doctor, source, cause):
    codes, error = doctor(source)
    assert codes is None
    assert cause in error
