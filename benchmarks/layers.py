"""From the 2017 model to Llama's layers, one change at a time, on Shakespeare."""

import tempfile
from pathlib import Path

from common import parser

import toushi
from toushi.messages import muted

SIZES = {"d_model": 128, "n_heads": 4, "d_ff": 384, "decoder_layers": 2, "dropout": 0.0}
SIZES |= {"max_length": 64, "vocab_size": 400, "batch_tokens": 1024, "steps": 500}
CHANGES = {
    "2017": {"norm": "post", "positions": "sinusoidal", "optimizer": "adamw", "lr": 0.003},
    "pre-norm": {"norm": "pre"},
    "rotary": {"positions": "rotary"},
    "Muon": {"optimizer": "muon", "lr": 0.01},
    "RMSNorm": {"rms_norm": True},
    "gating": {"gated": True, "activation": "silu", "d_ff": 256},
    "grouping": {"kv_heads": 1},
}

arguments = parser(__doc__)
arguments.add_argument("--seed", type=int, default=1)
chosen = arguments.parse_args()
text, settings = (chosen.data / "text/shakespeare.txt").read_bytes(), SIZES | {"seed": chosen.seed}
with tempfile.TemporaryDirectory() as scratch, muted():
    train, test = Path(scratch, "train.txt"), Path(scratch, "test.txt")
    train.write_bytes(text[: len(text) * 9 // 10])
    test.write_bytes(text[len(text) * 9 // 10 :])
    for name, change in CHANGES.items():
        settings |= change
        run = toushi.train("lm", train, out=Path(scratch, name), **settings)
        print(f"{name:<10}{run.evaluate(test)['metrics']['nats_per_char']:.3f}", flush=True)
