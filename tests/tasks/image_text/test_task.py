import pytest
import torch
from samples import TINY, bar_pictures, write_questions

import toushi
from toushi.models.architecture import Architecture
from toushi.models.image_embedding import ImageSpec
from toushi.nn import KeyValueCache
from toushi.tasks.image_text.model import VisionLanguageModel


@pytest.mark.parametrize("positions", ["rotary", "learned"])
@pytest.mark.parametrize("fusion", ["shared", "cross"])
def test_the_cache_changes_nothing_and_no_token_sees_a_later_one(fusion, positions):
    architecture = Architecture(
        d_model=16, n_heads=2, d_ff=32, encoder_layers=1, decoder_layers=1, positions=positions
    )
    framing = ImageSpec(8, "patch", 4, [0.5] * 3, [0.25] * 3)
    model = VisionLanguageModel(framing, 20, 16, fusion, architecture).eval()
    pixels, ids = torch.randint(256, (2, 8, 8, 3)), torch.randint(20, (2, 6))
    memory, cache = model.encode_image(pixels), KeyValueCache()
    parts = [model.decoder(part, memory, cache=cache) for part in ids.split([3, 1, 2], dim=1)]
    with toushi.record(model) as seen:
        torch.testing.assert_close(model.output(torch.cat(parts, dim=1)), model(pixels, ids))
    length = 4 + 6 if fusion == "shared" else 6
    assert seen["decoder.layers.0.self_attention.weights"].shape == (2, 2, length, length)
    assert ("decoder.layers.0.cross_attention.weights" in seen) == (fusion == "cross")


@pytest.mark.slow
def test_shared_fusion_answers_from_both_the_picture_and_the_question(tmp_path):
    train = write_questions(tmp_path / "a.tsv", bar_pictures(tmp_path / "a", 150, seed=0))
    test = write_questions(tmp_path / "b.tsv", drawn := bar_pictures(tmp_path / "b", 40, seed=1))
    run = toushi.train(
        "image-text", train, out=tmp_path / "run", steps=150, fusion="shared", **TINY
    )
    result = run.evaluate(test)
    assert result["metrics"]["exact_match"] > 0.9
    assert result["shuffled_images"]["exact_match"] < 0.65
    path, _, colour = drawn[0]
    assert run.predict([f"{path}\t什么颜色？", ""]) == [colour, ""]
    with pytest.raises(toushi.InputError, match="a tab and a question"):
        run.predict([path])


@pytest.mark.slow
def test_captions_in_a_table_of_several_languages(tmp_path, cli):
    names = {"red": "红色", "green": "绿色", "blue": "蓝色"}
    drawn = bar_pictures(tmp_path, 90, seed=0)
    rows = [f"{path}\t{names[colour]}\ta {colour} bar" for path, _, colour in drawn]
    (data := tmp_path / "a.tsv").write_text("\n".join(["image\tzh\ten", *rows]), encoding="utf-8")
    refused = cli("train", "image-text", data, "--out", tmp_path / "run")
    assert refused.code == 2 and "--columns 1,2" in refused.err
    run = toushi.train(
        "image-text", data, out=tmp_path / "run", steps=80, columns="image,zh", **TINY
    )
    assert run.predict([path for path, _, _ in drawn[:9]]) == [names[c] for _, _, c in drawn[:9]]
