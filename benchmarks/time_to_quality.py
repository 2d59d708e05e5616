"""Give Eole 10 minutes on Tatoeba, then find a budget in which toushi reaches the same BLEU.

Eole is no dependency of toushi. Put it in a folder of its own, and name that with --eole:

    pip install --no-deps --target DIR eole==0.6.4
    pip install --target DIR aiohttp configargparse pyahocorasick pyonmttok six
"""

import os
import tempfile
from pathlib import Path

import sacrebleu
import yaml
from common import evaluate, parser, python, read_pairs, toushi

from toushi.data.tokenizers.bpe import Tokenizer, choose_vocab_size

HERE = Path(__file__).parent


def eole_bleu(chosen, scratch):
    """Eole gets toushi's tokenizer. Learning it and building the vocabulary are off the clock."""
    sources, targets = read_pairs(chosen.data / "tatoeba/train.tsv")
    tests, references = read_pairs(chosen.data / f"tatoeba/{chosen.part}.tsv")
    for name, lines in {"source": sources, "target": targets, "test": tests}.items():
        (scratch / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    pieces = scratch / "pieces.model"
    pieces.write_bytes(
        Tokenizer.learn(sources + targets, choose_vocab_size(sources + targets)).model
    )

    config = yaml.safe_load(chosen.config.read_text()) | {
        "data": {"pairs": {"path_src": f"{scratch}/source", "path_tgt": f"{scratch}/target"}},
        "save_data": f"{scratch}/data",
        "src_vocab": f"{scratch}/source.vocab",
        "tgt_vocab": f"{scratch}/target.vocab",
        "transforms_configs": {
            "sentencepiece": {f"{s}_subword_model": str(pieces) for s in ("src", "tgt")}
        },
    }
    config["training"]["model_path"] = f"{scratch}/model"
    (scratch / "build.yaml").write_text(yaml.safe_dump(config | {"n_sample": -1}))
    (scratch / "train.yaml").write_text(yaml.safe_dump(config))
    env = os.environ | {"PYTHONPATH": str(chosen.eole)}
    python("-m", "eole.bin.main", "build_vocab", "-config", scratch / "build.yaml", env=env)
    trained = python(
        HERE / "eole_on_a_clock.py", 60 * chosen.eole_minutes, scratch / "train.yaml", env=env
    )
    predict = {
        "model_path": f"{scratch}/model",
        "src": f"{scratch}/test",
        "output": f"{scratch}/out",
    }
    predict |= {
        "beam_size": 4,
        "max_length": 60,
        "self_attn_backend": "pytorch",
        "compute_dtype": "fp32",
    }
    predict |= {"batch_type": "sents", "batch_size": 64}
    (scratch / "predict.yaml").write_text(yaml.safe_dump(predict))
    python("-m", "eole.bin.main", "predict", "-config", scratch / "predict.yaml", env=env)
    outputs = (scratch / "out").read_text(encoding="utf-8").split("\n")[: len(tests)]
    return trained.seconds, sacrebleu.corpus_bleu(outputs, [references]).score


arguments = parser(__doc__)
arguments.add_argument("--eole", type=Path, required=True)
arguments.add_argument("--config", type=Path, default=HERE / "eole.yaml")
arguments.add_argument("--eole-minutes", type=float, default=10)
arguments.add_argument("--minutes", type=float, nargs="*", default=[2, 3.3, 5], help="toushi's")
arguments.add_argument("--part", choices=["test", "valid"], default="test", help="valid, to tune")
chosen = arguments.parse_args()
with tempfile.TemporaryDirectory() as scratch:
    eole_seconds, goal = eole_bleu(chosen, Path(scratch))
    print(f"Eole    {eole_seconds:4.0f} s  BLEU {goal:.1f}", flush=True)
    train, valid, test = (chosen.data / f"tatoeba/{p}.tsv" for p in ("train", "valid", chosen.part))
    for minutes in chosen.minutes:
        run = Path(scratch, f"toushi-{minutes}")
        ours = toushi(
            "train", "translate", train, "--valid", valid, "--minutes", minutes, "--out", run
        )
        bleu = evaluate(run, test)["metrics"]["bleu"]
        share = ours.seconds / eole_seconds
        print(
            f"toushi  {ours.seconds:4.0f} s  BLEU {bleu:.1f}  {share:.2f} of Eole's time",
            flush=True,
        )
        if bleu >= goal:
            break
