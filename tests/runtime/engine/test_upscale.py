import json
import os
import struct
import sys
from pathlib import Path

import numpy as np
import png
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps

from d4r_base.errors import D4rError
from d4r_runtime.engine.pictures import read_picture
from d4r_runtime.engine.still import upscalers
from d4r_runtime.engine.still.enlarging import bicubic
from d4r_runtime.engine.still.scene import draw_scene
from d4r_runtime.network.hipnet import model_bytes
from d4r_runtime.network.plans import plan_for_grid
from d4r_runtime.network.synthetic import synthetic_model
from d4r_runtime.tools import run
from support.commands import run_program
from support.vulkan import need_vulkan

SCENE = draw_scene(45, 31)
GREY = SCENE.convert("L")


@pytest.fixture
def upscale(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, on a small grid, and gives its JSON."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(upscalers, "make_plan", lambda model, *_: plan_for_grid(model, 32, 32))
    SCENE.save("in.png")

    def command(words, code=0):
        assert run.main(["upscale", *words.split(), "--json", "--engine", "numpy"]) == code
        return json.loads(capsys.readouterr().out)

    return command


def loaded(path):
    with Image.open(path) as image:
        return image.copy()


def pixels(path):
    return np.asarray(loaded(path))


def in_a_process(folder, *flags, **options):
    SCENE.save(folder / "in.png")
    return run_program(
        sys.executable,
        "-m",
        "d4r_runtime",
        "upscale",
        "in.png",
        "-o",
        "out.png",
        *flags,
        cwd=folder,
        **options,
    )


def test_the_command_writes_the_picture_and_a_side_by_side(tmp_path):
    need_vulkan()
    ran = in_a_process(tmp_path, "--side-by-side", "new/both.png", "--json")
    assert (ran.json["engine"], ran.json["backend"]) == ("vulkan", "cpu")
    assert "Upscaling" in ran.err
    picture, both = pixels(tmp_path / "out.png"), pixels(tmp_path / "new/both.png")
    assert picture.shape == (62, 90, 3)
    assert np.array_equal(both[-62:, :90], bicubic(SCENE))
    assert np.array_equal(both[-62:, 264:354], picture)


def test_with_no_driver_it_uses_numpy_and_says_so_unless_vulkan_was_asked_for(tmp_path):
    nowhere = dict.fromkeys(("VK_ICD_FILENAMES", "VK_DRIVER_FILES"), str(tmp_path / "none.json"))
    refused = in_a_process(tmp_path, "--engine", "vulkan", env=os.environ | nowhere, code=1)
    assert "Vulkan" in refused.err
    assert not (tmp_path / "out.png").exists()
    ran = in_a_process(tmp_path, env=os.environ | nowhere)
    assert "Using the NumPy stages instead" in ran.err
    assert all(words in ran.out for words in ("Stages: NumPy", "not DLSS", "no GPU was tested"))


def test_with_no_loader_it_uses_numpy(tmp_path):
    (tmp_path / "vulkan.py").write_text("raise OSError('Cannot find Vulkan SDK version')")
    ran = in_a_process(tmp_path, "--json")
    assert ran.json["engine"] == "numpy"
    assert "Vulkan is not installed" in ran.err


@pytest.mark.parametrize(
    ("mode", "suffix", "result"),
    [
        ("L", "png", "L"),
        ("LA", "png", "LA"),
        ("1", "png", "L"),
        ("P", "png", "RGB"),
        ("RGBA", "png", "RGBA"),
        ("L", "jpg", "L"),
        ("RGB", "JPEG", "RGB"),
        ("CMYK", "jpg", "RGB"),
    ],
)
def test_each_kind_of_picture_keeps_its_look(upscale, mode, suffix, result):
    SCENE.convert(mode).save(f"kind.{suffix}")
    upscale(f"kind.{suffix} -o out.{suffix}")
    written = loaded(f"out.{suffix}")
    assert (written.mode, written.size) == (result, (90, 62))
    original = np.asarray(loaded(f"kind.{suffix}").convert(result), int)
    assert np.abs(np.asarray(written.reduce(2)) - original).mean() < (30 if mode == "1" else 3)


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA"])
def test_sixteen_bits_are_kept(upscale, mode):
    """The whole ramp lies between two 8-bit levels."""
    ramp = np.broadcast_to(np.arange(30_070, 30_190, 5, dtype=np.uint16)[:, None], (8, 24, len(mode)))
    png.from_array(ramp.reshape(8, -1).tolist(), f"{mode};16").save("deep.png")
    upscale("deep.png -o out.png")
    width, height, rows, facts = png.Reader("out.png").read()
    result = np.array(list(rows)).reshape(height, width, -1)
    assert (facts["bitdepth"], result.shape) == (16, (16, 48, len(mode)))
    assert np.abs(result[::2, ::2].astype(int) - ramp).max() <= 32


def test_whatever_is_left_out_is_named(upscale, tmp_path):
    os.makedirs("frames/more")
    SCENE.save("frames/moving.png", save_all=True, append_images=[GREY.convert("RGB")])
    SCENE.save("frames/other.webp")
    assert upscale("frames -o big")["notes"] == [
        "Left out, as not PNG or JPEG pictures: more, other.webp.",
        f"{Path('frames/moving.png')} holds 2 frames, and all but the first are left out.",
    ]
    Image.fromarray(np.zeros((4, 4), np.uint16)).save("deep.png")
    assert "keeps 8 of them" in upscale("deep.png -o out.jpg")["notes"][0]


@pytest.mark.parametrize("name", ["1.png", "1.jpg"])
def test_a_photograph_is_replaced_only_on_request_and_our_own_result_always(upscale, name):
    for folder in ("in", "Pictures"):
        os.mkdir(folder)
        SCENE.save(f"{folder}/{name}")
    photograph = Path("Pictures", name).read_bytes()
    assert "--overwrite" in upscale("in -o Pictures", 1)["error"]
    assert "--overwrite" in upscale("in -o big --side-by-side Pictures", 1)["error"]
    assert Path("Pictures", name).read_bytes() == photograph
    upscale("in -o Pictures --overwrite")
    GREY.save(f"in/{name}")
    upscale("in -o Pictures")
    assert (loaded(f"Pictures/{name}").mode, loaded(f"Pictures/{name}").size) == ("L", (90, 62))


def test_a_jpeg_with_a_mistyped_exif_tag_is_upscaled_and_turned(upscale):
    orientation, resolution_as_text = (0x0112, 3, 1, 6), (0x011A, 2, 3, 0x3237)
    tags = struct.pack("<2sHIH" + "HHII" * 2 + "I", b"II", 42, 8, 2, *orientation, *resolution_as_text, 0)
    SCENE.save("odd.jpg", exif=b"Exif\0\0" + tags)
    upscale("odd.jpg -o out.png")
    assert loaded("out.png").size == (62, 90)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_read_as_a_viewer_shows_it(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    SCENE.save(tmp_path / "turned.png", exif=exif)
    shown = ImageOps.exif_transpose(loaded(tmp_path / "turned.png"))
    assert np.array_equal(read_picture(tmp_path / "turned.png", 4096).pixels, shown)


@pytest.mark.parametrize("output", ["loop.png", "loop.png/out.png"])
def test_a_link_loop_as_the_output_is_a_clear_error(upscale, output):
    os.symlink("loop.png", "loop.png")
    assert "Name another place" in upscale(f"in.png -o {output}", 1)["error"]


def test_alpha_is_scaled_and_leaves_the_colours_alone(upscale):
    Image.merge("RGBA", [*SCENE.split(), GREY]).save("alpha.png")
    upscale("alpha.png -o alpha2.png")
    upscale("in.png -o out.png")
    assert np.array_equal(pixels("alpha2.png"), np.dstack([pixels("out.png"), bicubic(GREY)]))


def test_a_transparent_palette_entry_becomes_alpha(upscale):
    Image.new("P", (3, 3)).save("clear.png", transparency=0)
    upscale("clear.png -o out.png")
    assert not pixels("out.png")[..., 3].any()


def test_a_turned_photograph_comes_out_upright_with_its_profile(upscale):
    exif, profile = Image.Exif(), ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exif[0x0112] = 6
    SCENE.transpose(Image.Transpose.ROTATE_90).save("turned.png", exif=exif, icc_profile=profile)
    upscale("turned.png -o upright.png")
    upscale("in.png -o out.png")
    assert np.array_equal(pixels("upright.png"), pixels("out.png"))
    assert loaded("upright.png").info["icc_profile"] == profile


def test_a_trailing_slash_names_a_new_folder(upscale):
    upscale("in.png -o new/large/")
    assert loaded("new/large/in.png").size == (90, 62)


@pytest.mark.skipif(os.name == "nt", reason="file descriptors")
def test_a_new_size_leaves_no_descriptor_open(upscale):
    need_vulkan()
    os.mkdir("frames")
    for side in (5, 6):
        SCENE.resize((side, side)).save(f"frames/{side}.png")
    counts = []
    for source in ("frames/5.png", "frames"):  # the first run loads the libraries
        assert run.main(["upscale", source, "-o", "big/", "--engine", "vulkan", "--backend", "sim"]) == 0
        counts.append(len(os.listdir("/proc/self/fd")))
    assert counts[1] <= counts[0]


def test_a_folder_goes_in_the_order_of_its_numbers_whatever_the_sizes(upscale, tmp_path):
    os.mkdir("frames")
    for name, size in (("f10.png", (1, 1)), ("f2.PNG", (7, 5)), ("f1.jpg", (7, 5))):
        SCENE.resize(size).save(f"frames/{name}")
    for name in ("._f1.jpg", "notes.txt"):
        (tmp_path / "frames" / name).write_text("not a picture")
    reply = upscale("frames -o big")
    assert [os.path.basename(path) for path in reply["files"]] == ["f1.jpg", "f2.PNG", "f10.png"]
    assert [loaded(path).size for path in reply["files"]] == [(14, 10), (14, 10), (2, 2)]
    assert len(os.listdir("big")) == 3


@pytest.mark.parametrize(
    ("words", "code", "cause"),
    [
        ("absent.png -o out.png", 1, "is not a file"),
        ("text.png -o out.png", 1, "not a PNG or JPEG"),
        ("cut.png -o out.png", 1, "is damaged"),
        ("wide.png -o out.png", 1, "up to 4096 pixels"),
        ("dlss -o big", 1, "holds no PNG or JPEG"),
        (". -o big", 1, "not a PNG or JPEG"),
        ("in.png -o text.png/out.png", 1, "is a file"),
        ("in.png -o out.gif", 2, "names no picture format"),
        ("in.png -o in.png", 2, "would replace the input"),
        ("in.png -o .", 2, "would replace the input"),
        ("in.png -o out.png --side-by-side out.png", 2, "another result"),
        ("alpha.png -o out.jpg", 2, "has transparency"),
        ("in.png -o out.png --model dlss", 1, "A DLSS model needs other stages"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(upscale, tmp_path, words, code, cause):
    (tmp_path / "text.png").write_text("not a picture")
    (tmp_path / "cut.png").write_bytes((tmp_path / "in.png").read_bytes()[:500])
    Image.new("L", (4097, 1)).save("wide.png")
    SCENE.convert("RGBA").save("alpha.png")
    os.mkdir("dlss")
    (tmp_path / "dlss/hipnet.bin").write_bytes(model_bytes(synthetic_model("K")))
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    assert cause in upscale(words, code)["error"]
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before


@settings(max_examples=150)
@given(st.sampled_from(["PNG", "JPEG"]), st.integers(0, 700), st.binary(min_size=1, max_size=4))
def test_a_damaged_file_gives_a_picture_or_a_clear_error(tmp_path, kind, offset, noise):
    path, exif = tmp_path / "damaged", Image.Exif()
    exif[0x0112] = 6
    SCENE.save(path, kind, exif=exif)
    data = bytearray(path.read_bytes())
    data[offset : offset + len(noise)] = noise
    path.write_bytes(data)
    try:
        outcome = read_picture(path, 4096).pixels.shape[2] in (1, 3)
    except D4rError as error:
        outcome = str(path) in str(error)
    assert outcome
