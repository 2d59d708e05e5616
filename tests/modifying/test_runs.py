"""Training with --modify, and opening the run again."""

import hashlib
import inspect
import json
import shutil
from functools import partial
from pathlib import Path

import own_layers
import pytest
import torch
from cases import CASES
from own_layers import EXAMPLES
from samples import TINY, grammar_pairs, interrupt_at, write_pairs

import toushi
from toushi.cli.main import COMMANDS
from toushi.modifying.modifier import load_modifier
from toushi.training.optimizers import Muon, build_optimizers, orthogonalise
from toushi.training.trainer import Trainer

WINDOW = f"{EXAMPLES}/sliding_window.py:sliding_window"
EXPERTS = f"{EXAMPLES}/experts.py:experts"
SMALL = TINY | {"max_length": 16, "batch_tokens": 64, "vocab_size": 400}
slow = pytest.mark.slow


def write_text(folder):
    return write_pairs(folder / "text.txt", grammar_pairs()[:100])


@pytest.fixture
def train(tmp_path):
    def trained(name, **settings):
        common = {"device": "cpu", "batch_tokens": 64} if "init" in settings else SMALL
        return toushi.train("lm", write_text(tmp_path), out=tmp_path / name, **common | settings)

    return trained


@pytest.fixture(scope="module")
def windowed(once):
    def train(folder):
        data = write_text(folder)
        return toushi.train("lm", data, out=folder / "run", steps=3, modify=WINDOW, **SMALL).path

    return once("windowed", train)


def weights(run):
    return (run.path / "model.safetensors").read_bytes()


def test_the_run_has_the_name_and_the_checksum_and_no_code(windowed):
    source = (EXAMPLES / "sliding_window.py").read_bytes().replace(b"\r\n", b"\n")
    assert json.loads((windowed / "config.json").read_bytes())["modified_by"] == {
        "name": "sliding_window.py:sliding_window",
        "checksum": hashlib.sha256(source).hexdigest(),
        "keeps_cache": True,
    }


def test_every_command_that_opens_a_run_has_the_flag():
    for name, command in COMMANDS.items():
        parameters = inspect.signature(command.run).parameters.keys()
        if {"folder", "first"} & parameters and name != "exercises":  # its folder is no run
            assert "modify" in [option.name for option in command.options], name


@pytest.mark.parametrize(
    "words",
    [
        "predict RUN 我 --max-new-tokens 3",
        "trace RUN 我",
        *(
            pytest.param(words, marks=slow)
            for words in [
                "evaluate RUN TEXT",
                "compare RUN RUN TEXT",
                "inspect RUN 我 --max-new-tokens 3 --output OUT.html",
                "doctor RUN",
                "resume RUN --steps 4",
                "train lm TEXT --init RUN --steps 1 --out OUT",
            ]
        ),
    ],
)
def test_a_command_says_what_to_give_and_then_works(cli, windowed, tmp_path, words):
    run = shutil.copytree(windowed, tmp_path / "run")
    places = {"RUN": run, "TEXT": write_text(tmp_path)}
    places |= {name: tmp_path / name for name in ("OUT", "OUT.html")}
    arguments = [places.get(word, word) for word in words.split()]
    refused = cli(*arguments)
    assert refused.code == 2 and "--modify sliding_window.py:sliding_window" in refused.err
    result = cli(*arguments, "--modify", WINDOW)
    assert result.code in ([0, 1] if "doctor" in words else [0]), result.err
    assert "has changed" not in result.err


def test_a_moved_file_is_the_same_and_a_changed_one_is_noticed(windowed, tmp_path, caplog):
    source = (EXAMPLES / "sliding_window.py").read_text("utf-8")
    path = tmp_path / "C:" / "我的 层.py" if Path("C:").drive == "" else tmp_path / "我的 层.py"
    path.parent.mkdir(exist_ok=True)
    path.write_text(source, "utf-8-sig", newline="\r\n")
    caplog.clear()
    assert toushi.load(windowed, modify=f"{path}:sliding_window").model.modified.keeps_cache
    assert caplog.records == []

    path.write_text(source.replace("size=8", "size=4"), "utf-8")
    assert not toushi.load(windowed, modify=f"{path}:sliding_window").model.modified.keeps_cache
    assert [record.code for record in caplog.records] == ["modify-code-changed"]

    path.write_text(source.replace("self.attention", "self.inner"), "utf-8")
    with pytest.raises(toushi.InputError, match="as it was when the run was trained"):
        toushi.load(windowed, modify=f"{path}:sliding_window")
    with pytest.raises(toushi.InputError, match=r"and not with experts\.py:experts"):
        toushi.load(windowed, modify=EXPERTS)


@pytest.mark.parametrize(
    ("source", "ending", "message"),
    [
        ("def f(model):\nreturn model", ":f", r"own\.py, line 2: IndentationError"),
        ("\nimport nothing_of_this_name", ":f", r"own\.py, line 2: ModuleNotFoundError"),
        ("def change(model): ...", ":chnage", "Did you mean 'change'"),
        ("def change(model): ...", "", "a Python file and a function"),
        ("def change(model): ...", "x.py:change", "own.pyx.py"),
        ("import toushi\ntoushi.load('run', modify=print)", ":f", "if __name__"),
    ],
)
def test_a_file_that_cannot_be_used_is_explained(tmp_path, source, ending, message):
    (tmp_path / "own.py").write_text(source, "utf-8")
    with pytest.raises(toushi.InputError, match=message):
        load_modifier(f"{tmp_path / 'own.py'}{ending}")


def test_a_notebooks_lambda_has_a_checksum_of_all_that_it_uses():
    def checksum(factor=2, size=3, call="swap(model, SIZE)"):
        cells = {"__name__": "__main__", "nn": torch.nn, "SIZE": size}
        exec(f"class Own(nn.Module):\n def forward(self, x): return {factor} * x", cells)
        exec("def swap(model, size): return nn.Sequential(model, Own())", cells)
        function = eval(f"lambda model: {call}", cells)
        return load_modifier(function).apply(torch.nn.Identity(), seed=0).checksum

    others = [checksum(factor=3), checksum(size=4), checksum(call="swap(model, 5)")]
    assert checksum() == checksum() not in others
    partials = [partial(own_layers.replacing, make=size) for size in (1, 1, 2)]
    first, again, other = (load_modifier(x)._sources.checksum([x]) for x in partials)
    assert first == again != other


@pytest.mark.parametrize("format", ["ctranslate2", "gguf"])
def test_an_engine_with_fixed_layers_is_refused(cli, windowed, tmp_path, format):
    result = cli(
        "export", windowed, "--format", format, "--out", tmp_path / "x", "--modify", WINDOW
    )
    assert result.code == 2 and "cannot express" in result.err
    assert not (tmp_path / "x").exists()


def test_new_matrices_get_muon(run_of):
    def modify(model):
        model.decoder.layers[0].table = torch.nn.Embedding(9, 9)
        model.output = torch.nn.Linear(48, model.output.out_features)
        return own_layers.with_matrix_after_the_layers(own_layers.noisy(model))

    run, _ = run_of("lm")
    model = load_modifier(modify).apply(run._task.build_model(run._config.architecture), 0).model
    _, muon = build_optimizers(model, run._config.recipe, torch.float32)
    taken = {id(weight) for group in muon.param_groups for weight in group["params"]}
    names = {name for name, weight in model.named_parameters() if id(weight) in taken}
    assert {"decoder.norm.1.weight", "decoder.layers.0.feed_forward.stacked"} <= names
    assert not {"output.weight", "decoder.layers.0.table.weight"} & names


def test_muon_takes_a_stack_of_matrices_one_by_one():
    stack = torch.nn.Parameter(torch.zeros(3, 8, 16))
    stack.grad = torch.randn(3, 8, 16)
    Muon([stack], lr=1.0, weight_decay=0.0, dtype=torch.float32).step()
    torch.testing.assert_close(stack.data, -0.8 * orthogonalise(stack.grad), atol=1e-3, rtol=0)


@slow
def test_a_random_layer_repeats_and_resumes_exactly(train, tmp_path, monkeypatch):
    settings = {"steps": 6, "modify": own_layers.noisy, "batch_tokens": 512}
    on_workers, counts = Trainer.on_workers, []
    monkeypatch.setattr(Trainer, "on_workers", lambda x, n: counts.append(n) or on_workers(x, n))
    whole = train("whole", **settings)
    assert counts == [1]  # threads would draw in any order
    interrupt_at(monkeypatch, 3)
    with pytest.raises(KeyboardInterrupt):
        train("parts", **settings)
    parts = toushi.resume(tmp_path / "parts", modify=own_layers.noisy)
    assert weights(parts) == weights(whole)
    ids = torch.tensor([[5, 6, 7]])
    assert torch.equal(parts.model(ids), whole.model(ids))


@slow
def test_the_average_of_the_weights_is_what_is_validated(tmp_path):
    case = CASES["tag"](tmp_path)
    settings = TINY | {"steps": 30, "modify": own_layers.wrapped_by_closure, "keep_best": "loss"}
    run = toushi.train("tag", case.train, valid=case.test, out=tmp_path / "run", **settings)
    assert run._config.recipe.average
    data = run._read_test_data([case.test], run._config.settings)
    examples = run._task.examples(data, training=False)
    batch = examples.batch(torch.arange(len(examples)).numpy(), None)
    loss = run._task.loss(run.model, batch, run._config.recipe.label_smoothing)
    logged = min(row["valid_loss"] for row in run._folder.read_log() if "valid_loss" in row)
    assert loss.total.item() / loss.terms == pytest.approx(logged, rel=1e-5)


@slow
def test_lora_keeps_wrapped_weights_trains_new_ones_and_resumes(train, tmp_path, monkeypatch):
    def modify(model):
        return own_layers.with_matrix_after_the_layers(model)

    base = train("base", steps=2)
    settings = {"init": base.path, "lora": 2, "steps": 4, "modify": modify}
    whole = train("whole", **settings)
    assert torch.equal(whole.model.decoder.norm[0].weight, base.model.decoder.norm.weight)
    untrained = load_modifier(modify).apply(base.model, whole._config.recipe.seed).model
    moved = (whole.model.decoder.norm[1].weight - untrained.decoder.norm[1].weight).abs().max()
    assert 0 < moved < 0.05
    interrupt_at(monkeypatch, 2)
    with pytest.raises(KeyboardInterrupt):
        train("parts", **settings)
    assert weights(toushi.resume(tmp_path / "parts", modify=modify)) == weights(whole)


@slow
def test_generation_without_a_cache_is_right_and_says_so(train, caplog):
    run = train("run", steps=3, modify=own_layers.uncached)
    assert [record.code for record in caplog.records].count("modify-no-cache") == 1
    steps = run.explain("我", temperature=0, max_new_tokens=8).steps  # from one whole pass
    assert [step.chosen for step in steps] == [step.alternatives[0][0] for step in steps]


@slow
def test_a_whole_model_of_ones_own_learns_to_translate(tmp_path):
    data = write_pairs(tmp_path / "pairs.tsv", grammar_pairs()[:300])
    run = toushi.train(
        "translate", data, out=tmp_path / "run", steps=40, modify=own_layers.recurrent, **TINY
    )
    log = run._folder.read_log()
    assert log[-1]["loss"] < 0.7 * log[0]["loss"]
    assert run.predict(["我有一只猫。", "猫"]) == run.predict(["猫", "我有一只猫。"])[::-1]


@slow
def test_a_translator_learns_corrections_unless_a_copy_would_differ(translator, tmp_path, cli):
    data = write_pairs(tmp_path / "pairs.tsv", grammar_pairs()[200:240])
    settings = {"init": translator.path, "steps": 1, "device": "cpu", "modify": WINDOW}
    run = toushi.train("translate", data, out=tmp_path / "run", **settings)
    fixes = write_pairs(tmp_path / "fixes.tsv", [("我有一只鳄。", "I have a crocodile.")])
    assert cli("learn", run.path, fixes, "--out", tmp_path / "new", "--modify", WINDOW).code == 0
    learned = toushi.load(tmp_path / "new", modify=WINDOW)
    assert learned.predict("我有一只鳄。") == ["I have a crocodile."]

    own_layers.wrapped_by_closure(run.model)
    with pytest.raises(toushi.InputError, match="a hook or a closure"):
        run.learner()
