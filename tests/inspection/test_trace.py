import re
from math import exp, sin, sqrt

import pytest
import torch

import toushi
from toushi.inspection.trace import D_FF, HEADS, WIDTH, Trace
from toushi.nn import Transformer, Variant


def test_plain_floats_equal_the_tensor_code():
    trace = Trace()
    model = Transformer(3, 4, WIDTH, 1, HEADS, D_FF, 8, 0, None, variant=Variant(bias=False))
    weights = {name: torch.tensor(rows) for name, rows in trace.weights.items()}
    missing, unexpected = model.load_state_dict(weights, strict=False)
    assert not unexpected
    assert all("norm" in name for name in missing)
    with toushi.record(model) as seen:
        model(torch.arange(3)[None], torch.arange(3)[None])
    seen["probabilities"] = seen["logits"].softmax(-1)
    for name, rows in trace.values.items():
        name, _, head = name.removesuffix("]").partition("[")
        x = seen[name].squeeze(0)
        x = x[int(head)] if head else x.transpose(0, 1).flatten(1) if x.dim() == 3 else x
        torch.testing.assert_close(torch.tensor(rows), x, atol=1e-5, rtol=1e-4, msg=name)


def test_each_worked_line_is_right_by_pencil(cli):
    worked = re.findall(r"\] = (.*) = (\S+)", cli("trace").out)
    assert len(worked) > 40
    for working, result in worked:
        working = re.sub(r"√(\d)", r"sqrt(\1)", working).translate(str.maketrans("×÷", "*/"))
        names = {"exp": exp, "sin": sin, "sqrt": sqrt, "inf": float("inf")}
        assert eval(working.replace("^", "**"), names) == pytest.approx(float(result), abs=0.01)
