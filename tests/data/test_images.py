import struct

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from samples import bar_pictures

from toushi import InputError
from toushi.data.image_dataset import augment, decode_entries, list_class_folders
from toushi.data.readers import images
from toushi.data.readers.images import read_image


def test_a_jpeg_is_turned_upright(tmp_path):
    upright = np.zeros((60, 40, 3), np.uint8)
    upright[:30] = 255
    exif = Image.Exif()
    exif[0x0112] = 6  # stored on its side: turn it clockwise to view
    Image.fromarray(np.rot90(upright)).save(tmp_path / "a.jpg", exif=exif)
    pixels = read_image(tmp_path / "a.jpg", 8)
    assert pixels[:3].min() > 240 and pixels[5:].max() < 15


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("grey.png", Image.new("L", (5, 9), 128)),
        ("deep.png", Image.fromarray(np.full((30, 7), 128 * 257, np.uint16))),
        ("deep.tif", Image.fromarray(np.full((30, 7), 128 * 257, np.uint16))),
        ("real.tif", Image.new("F", (9, 9), 0.5)),
        ("palette.gif", Image.new("RGB", (20, 20), (128, 128, 128)).quantize()),
        ("print.jpg", Image.new("CMYK", (200, 90), (0, 0, 0, 127))),
        ("half-clear.png", Image.new("RGBA", (3, 3), (0, 0, 0, 127))),
        ("half-clear-grey.png", Image.new("LA", (3, 3), (0, 127))),
    ],
)
def test_every_mode_has_the_right_brightness(tmp_path, name, image):
    image.save(tmp_path / name)
    pixels = read_image(tmp_path / name, 8)
    assert pixels.shape == (8, 8, 3)
    assert np.abs(pixels - 128.0).max() <= 2


def test_a_transparent_palette_entry_is_background(tmp_path):
    Image.new("P", (4, 4), 0).save(tmp_path / "a.png", transparency=0)
    assert read_image(tmp_path / "a.png", 8).min() == 255


def test_hidden_entries_are_ignored_and_damaged_files_named(tmp_path, capsys):
    drawn = bar_pictures(tmp_path, 12, seed=0)
    for junk in (".DS_Store", "lying/._a.jpg", "lying/.ipynb_checkpoints/a.png", "__MACOSX/a.png"):
        (tmp_path / junk).parent.mkdir(exist_ok=True)
        (tmp_path / junk).write_bytes(b"junk")
    Image.effect_noise((64, 64), 50).save(half := tmp_path / "lying/half.JPG")
    half.write_bytes(half.read_bytes()[: half.stat().st_size // 2])
    pictures = decode_entries("photos", list_class_folders(tmp_path), 16)
    assert sorted(p.text for p in pictures) == sorted(direction for _, direction, _ in drawn)
    assert np.array_equal(next(iter(pictures)).pixels, Image.open(drawn[0][0]))
    notices = capsys.readouterr().err.splitlines()
    assert len(notices) == 1 and "half.JPG" in notices[0]


def test_many_damaged_files_are_an_error(tmp_path):
    for path, _, _ in bar_pictures(tmp_path, 8, seed=0)[:4]:
        path.write_text("<html>")
    with pytest.raises(InputError, match=r"4 of 8 images are damaged.*0\.png"):
        decode_entries("photos", list_class_folders(tmp_path), 16)


@pytest.mark.parametrize("side", [11_000, 15_000])  # each side of Pillow's own limit
def test_a_huge_image_is_refused_before_it_is_decoded(tmp_path, monkeypatch, side):
    Image.new("1", (side, side)).save(tmp_path / "huge.png", compress_level=1)
    monkeypatch.delattr(images, "square_pixels")
    with pytest.raises(InputError, match=r"huge\.png.*120,000,000 pixels"):
        read_image(tmp_path / "huge.png", 8)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("format", ["png", "tiff"])
def test_strips_give_what_pillow_makes_of_the_whole(tmp_path, monkeypatch, orientation, format):
    monkeypatch.setattr("toushi.data.readers.pixels.PIXELS_AT_ONCE", 200)
    exif, noise = Image.Exif(), np.random.default_rng(0).integers(256, size=(50, 30, 3))
    exif[0x0112] = orientation
    Image.fromarray(noise.astype(np.uint8)).save(path := tmp_path / f"a.{format}", exif=exif)
    whole = ImageOps.exif_transpose(Image.open(path)).resize((8, 8), Image.Resampling.BILINEAR)
    assert np.abs(read_image(path, 8) - np.array(whole, float)).max() <= (orientation > 1)


def test_an_exif_field_of_the_wrong_type_spoils_nothing(tmp_path):
    upright = np.zeros((60, 40, 3), np.uint8)
    upright[:30] = 255
    fields = struct.pack("<HHI4s", 0x0112, 3, 1, b"\6") + struct.pack("<HHI4s", 0x011A, 2, 3, b"72")
    exif = b"Exif\0\0II*\0\x08\0\0\0\2\0" + fields + bytes(4)  # a resolution, given as text
    Image.fromarray(np.rot90(upright)).save(tmp_path / "a.jpg", exif=exif)
    pixels = read_image(tmp_path / "a.jpg", 8)
    assert pixels[:3].min() > 240 and pixels[5:].max() < 15


@pytest.mark.parametrize("flips", [False, True])
def test_augmentation_only_shifts_and_mirrors(flips):
    pixels = torch.randint(256, (40, 12, 12, 3), dtype=torch.uint8)
    changed, kinds = augment(pixels, np.random.default_rng(0), flips=flips).numpy(), set()
    for before, after in zip(pixels.numpy(), changed, strict=True):
        padded = np.pad(before, [(1, 1), (1, 1), (0, 0)], mode="edge")
        (kind,) = [
            (y, x, step)
            for y, x, step in np.ndindex(3, 3, 2)
            if np.array_equal(padded[y : y + 12, x : x + 12][:, :: 1 - 2 * step], after)
        ]
        kinds.add(kind)
    assert len(kinds) > 5
    assert {mirrored for *_, mirrored in kinds} == {0, flips}


@pytest.mark.parametrize(
    "parts", [("training_set", "test_set"), ("甲/甲", "乙/乙"), ("training_set",)]
)
def test_folders_with_the_same_subfolders_are_not_classes(tmp_path, parts):
    for part in parts:
        bar_pictures(tmp_path / part, 4, seed=0)
    with pytest.raises(InputError, match="parts of a data set"):
        list_class_folders(tmp_path)


def test_a_class_may_keep_its_pictures_in_a_subfolder(tmp_path):
    for name in ("cats", "dogs"):
        bar_pictures(tmp_path / name, 1, seed=0)
    assert [entry.text for entry in list_class_folders(tmp_path)] == ["cats", "dogs"]
