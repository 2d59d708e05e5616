"""One Multi30k epoch as a whole process: toushi against torch.nn.Transformer and Marian."""

import tempfile
from pathlib import Path

from common import multi30k, parser, python, toushi

SHAPE = (
    "--d-model 128 --n-heads 4 --d-ff 256 --encoder-layers 4 --decoder-layers 4 "
    "--vocab-size 8000 --tie-embeddings all --batch-tokens 4096 --dropout 0.1 --epochs 1 "
    "--device cpu"
)

arguments = parser(__doc__)
arguments.add_argument("--short", action="store_true", help="leave out Marian")
arguments.add_argument("--precision", default="fp32", help="toushi's; the peers use float32")
chosen = arguments.parse_args()
data = chosen.data
files = multi30k(data, "train")
with tempfile.TemporaryDirectory() as scratch:
    run, peers = Path(scratch, "run"), Path(__file__).with_name("peers.py")
    train = ["train", "translate", *files, "--valid", *multi30k(data, "val"), *SHAPE.split()]
    results = {
        "toushi": toushi(*train, "--precision", chosen.precision, "--out", run),
        "torch.nn.Transformer": python(peers, "torch", run, *files),
    }
    if not chosen.short:
        results["Marian"] = python(peers, "marian", run, *files)
for name, result in results.items():
    speed = results["torch.nn.Transformer"].seconds / result.seconds
    print(f"{name:<26}{result.seconds:6.1f} s  {speed:.2f} x  {result.peak_gb:.2f} GB")
