"""An export is made to be given away, so none of its files may name a path of this machine."""

import json
import sys
from pathlib import Path

import pytest
import sentencepiece
import torch
from llamas import saved_llama
from marians import new_marian
from samples import grammar_pairs

import toushi

ONNX_TASKS = ("tag", "classify", "image", "forecast")


@pytest.fixture
def find_paths(tmp_path_factory):
    """Gives a function that lists each file of an export with each folder that it names."""
    folders = [tmp_path_factory.getbasetemp().parent, sys.prefix, sys.base_prefix]
    folders += [Path(package.__file__).parent for package in (toushi, torch)]
    spellings = {"site-packages"}
    for folder in map(Path, folders):
        spellings |= {str(folder), folder.as_posix(), json.dumps(str(folder))[1:-1]}

    def find(export):
        files = [file for file in export.rglob("*") if file.is_file()]
        assert files
        return [(f.name, x) for f in files for x in spellings if x.encode() in f.read_bytes()]

    return find


@pytest.mark.parametrize(
    ("task", "format"),
    [
        ("translate", "ctranslate2"),
        ("lm", "ctranslate2"),
        ("chat", "gguf"),
        *(pytest.param(task, "onnx", marks=pytest.mark.slow) for task in ONNX_TASKS),
    ],
)
def test_a_trained_run_is_exported_without_paths(run_of, find_paths, tmp_path, task, format):
    run_of(task)[0].export(tmp_path / "out", format)
    assert find_paths(tmp_path / "out") == []


@pytest.mark.parametrize("format", ["ctranslate2", "gguf"])
def test_an_imported_llama_is_exported_without_paths(find_paths, tmp_path, format):
    saved_llama(tmp_path / "theirs")
    toushi.import_model(tmp_path / "theirs", out=tmp_path / "run").export(tmp_path / "out", format)
    assert find_paths(tmp_path / "out") == []


def test_an_imported_tokenizer_loses_the_paths_of_its_training(find_paths, tmp_path):
    folder = tmp_path / "theirs"
    pairs = grammar_pairs()[:300]
    new_marian(folder, pairs, 120)[0].save_pretrained(folder)
    corpus = tmp_path / "corpus.txt"
    corpus.write_text("\n".join(source for source, _ in pairs), encoding="utf-8")
    options = {"vocab_size": 120, "hard_vocab_limit": False, "num_threads": 1, "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(input=corpus, model_prefix=folder / "new", **options)
    original = (folder / "new.model").replace(folder / "source.spm")
    assert "source.spm" in dict(find_paths(folder))

    toushi.import_model(folder, out=tmp_path / "run").export(tmp_path / "out")
    assert find_paths(tmp_path / "out") == []
    before = sentencepiece.SentencePieceProcessor(str(original))
    after = sentencepiece.SentencePieceProcessor(str(tmp_path / "out" / "tokenizer.model"))
    assert after.encode("我有３只猫。") == before.encode("我有３只猫。")
