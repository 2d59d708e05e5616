"""Draw the guide's figures, in both languages: python docs/figures.py"""

from dataclasses import replace
from pathlib import Path

import torch
from torch.nn import functional as F

import toushi
from toushi import nn
from toushi.inspection.charts import Chart, HeatMap
from toushi.inspection.words import Words
from toushi.labs.experiments import run_lab
from toushi.training.optimizers import orthogonalise

CHINESE = {
    "coordinate": "坐标",
    "position": "位置",
    "key": "键",
    "query": "查询",
    "keys of four heads": "四个头的键",
    "source position": "原文位置",
    "target position": "译文位置",
    "tokens written": "写出的词元数",
    "no cache": "不用缓存",
    "with a cache": "用缓存",
    "direction": "方向",
    "gradient": "梯度",
    "Muon's step": "Muon 的步子",
    "source ids": "原文的编号",
    "target ids so far": "已有译文的编号",
    "embedding + positions": "嵌入 + 位置",
    "self-attention": "自注意力",
    "causal self-attention": "因果自注意力",
    "cross-attention": "交叉注意力",
    "feed-forward": "前馈网络",
    "add, and norm": "相加，再归一化",
    "linear": "线性层",
    "logits of the next token": "下一个词元的 logits",
    "encoder": "编码器",
    "decoder": "解码器",
}
LAB_CHARTS = {"scaling": 0, "residuals": 1, "warmup": 0}


def reverser():
    """A small model that has learned to reverse five tokens."""
    torch.manual_seed(0)
    model = nn.Transformer(12, 12, d_model=32, n_layers=1, n_heads=4, d_ff=64, dropout=0.0)
    optimizer = torch.optim.Adam(model.parameters(), betas=(0.9, 0.98))
    schedule = toushi.WarmupScheduler(optimizer, d_model=32, warmup_steps=300)
    for _ in range(300):
        source = torch.randint(2, 12, (32, 5))
        given = F.pad(source.flip(1), (1, -1), value=1)
        optimizer.zero_grad()
        F.cross_entropy(model(source, given).mT, source.flip(1)).backward()
        optimizer.step()
        schedule.step()
    return model


@torch.no_grad()
def charts(model, word):
    def heat(values, x, y):
        return HeatMap("", word(x), word(y), values.float().numpy())

    with toushi.record(model) as seen:
        model(torch.tensor([[4, 5, 6, 7, 8]]), torch.tensor([[1, 8, 7, 6, 5]]))
    heads = seen["encoder.layers.0.self_attention.weights"][0]
    mask = nn.causal_mask(8) & nn.padding_mask(torch.tensor([[1] * 6 + [0] * 2]))
    cross = seen["decoder.layers.0.cross_attention.weights"][0].mean(0)
    work = {
        word("no cache"): [(n, n * (n + 1) / 2) for n in range(1, 31)],
        word("with a cache"): [(n, n) for n in range(1, 31)],
    }
    gradient, spectra = model.decoder.layers[0].feed_forward.expand.weight.grad, {}
    for name, x in {"gradient": gradient, "Muon's step": orthogonalise(gradient[None])[0]}.items():
        sizes = torch.linalg.svdvals(x)
        spectra[word(name)] = [*enumerate((sizes / sizes[0]).tolist(), 1)]
    return {
        "positions": heat(nn.PositionalEncoding(64).table[:64], "coordinate", "position"),
        "mask": heat(mask[0], "key", "query"),
        "heads": heat(
            torch.cat([F.pad(x, (0, 1)) for x in heads], 1), "keys of four heads", "query"
        ),
        "cross": heat(cross, "source position", "target position"),
        "cache": Chart("", word("tokens written"), "", work),
        "muon": Chart("", word("direction"), "", spectra),
    }


def diagram(word):
    """Bottom to top, as in the paper. Each box has its chapter."""
    add, feed, embed = ("add, and norm", 6), ("feed-forward", 6), ("embedding + positions", 2)
    encoder = [("source ids", 1), embed, ("self-attention", "3, 5"), add, feed, add]
    decoder = [("target ids so far", 1), embed, ("causal self-attention", 4), add]
    decoder += [("cross-attention", 8), add, feed, add, ("linear", 8)]
    decoder += [("logits of the next token", "9, 10")]
    parts = ['<rect width="620" height="545" fill="#fff"/>']

    def arrow(path):
        parts.append(f'<path d="{path}" fill="none" stroke="#555" marker-end="url(#tip)"/>')

    def text(x, y, content):
        parts.append(f'<text x="{x}" y="{y}" text-anchor="middle">{content}</text>')

    def numbered(label, chapter):
        return f'{label} <tspan fill="#b34d00">{chapter}</tspan>'

    halves = [(40, encoder, "encoder", 7, 5), (360, decoder, "decoder", 8, 7)]
    for x, boxes, name, own_chapter, top in halves:
        frame = f'x="{x - 25}" y="{468 - 50 * top}" width="270" height="{50 * (top - 1) + 4}"'
        parts.append(f'<rect {frame} rx="8" fill="#f1f4f8" stroke="#b6bec8"/>')
        text(x - 14, 463 - 50 * top, "×N")
        text(x + 115, 532, numbered(f'<tspan font-weight="600">{word(name)}</tspan>', own_chapter))
        for row, (label, chapter) in enumerate(boxes):
            y, fill = 480 - 50 * row, "#cfe6f5" if "attention" in label else "#fff"
            box = f'x="{x}" y="{y}" width="230" height="28" rx="5"'
            parts.append(f'<rect {box} fill="{fill}" stroke="#777"/>')
            text(x + 115, y + 19, numbered(word(label), chapter))
            if row:
                arrow(f"M{x + 115} {y + 50}v-21")
            if (label, chapter) == add:
                arrow(f"M{x + 115} {y + 87}h-131V{y + 14}h15")
    arrow("M155 230V190H315V294H359")
    text(235, 184, "memory")
    tip = '<path d="M0 0L8 4L0 8z" fill="#555"/>'
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" width="620" viewBox="0 0 620 545" font-size="14" '
        'font-family="system-ui, sans-serif" fill="#222"><marker id="tip" markerWidth="8" '
        f'markerHeight="8" refX="8" refY="4" orient="auto">{tip}</marker>{"".join(parts)}</svg>'
    )


def in_chinese(chart):
    """A lab's chart, so that it need not train twice."""
    english, chinese = Words("lab", "en"), Words("lab", "zh")
    word = {text: chinese[key] for key, text in english.items()}
    lines = {word[name]: points for name, points in chart.lines.items()}
    return replace(chart, x_label=word.get(chart.x_label, chart.x_label), lines=lines)


if __name__ == "__main__":
    (folder := Path(__file__).with_name("figures")).mkdir(exist_ok=True)
    model = reverser()
    labs = {name: run_lab(name, lang="en").charts[place] for name, place in LAB_CHARTS.items()}
    for lang, word in {"en": str, "zh": CHINESE.get}.items():
        own = labs if lang == "en" else {name: in_chinese(chart) for name, chart in labs.items()}
        drawn = {name: str(chart.svg()) for name, chart in (charts(model, word) | own).items()}
        for name, svg in drawn.items():
            drawn[name] = svg.replace("<svg ", '<svg width="480" ', 1)
        for name, svg in (drawn | {"model": diagram(word)}).items():
            (folder / f"{name}.{lang}.svg").write_text(svg + "\n", "utf-8")
