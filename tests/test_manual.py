"""Runs the examples of the manual, and of 0.1.0's, on a stand-in machine. Checks its links and flags too."""

import argparse
import contextlib
import glob
import io
import json
import os
import re
import runpy
import shlex
import shutil
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from d4r_base.version import __version__
from d4r_installer.cli import config, install, release
from d4r_installer.packaging import build
from d4r_installer.packaging.archive import add_files
from d4r_installer.packaging.freeze import Programs
from d4r_installer.sources.releases.pins import read_overrides
from d4r_installer.transaction.content import from_bytes
from d4r_runtime.tools import run
from d4r_runtime.tools.engines import read_sequence
from support.commands import d4r_install, run_main, run_program
from support.elf import gpu_object
from support.frame_generators import frame_generation_files
from support.launchers import Running, Steam
from support.machines import plug_in
from support.needs import need_program
from support.packages import make_package, shim_log
from support.temporal import noisy_frame, small_grid, write_capture  # noqa: F401
from support.trees import write_tree
from support.vendor import DLLS, Vendor

ROOT = Path(__file__).parents[1]
PAGES = {
    path.name: path for path in (ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md")))
}
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMANDS = {
    **dict.fromkeys(("d4r-install", "install.sh", "install.bat"), install.main),
    "d4r-config": config.main,
    "d4r-release": release.main,
    "d4r-run": run.main,
}

# Examples that are not run here, by how they begin. Every other line must run.
ONLY_PARSED = (
    "./install.sh --demo",  # has a test of its own, as has the window
    "bin/d4r-install --gui",
    "python -m training.",
    "python benchmarks/temporal_model.py",
)
OF_OTHER_TOOLS = ("tests/run", "pytest ", "D4R_TEST_EXHAUSTIVE=1 ", "pip install ")
IN_A_SHELL = {"unzip ": "unzip", "minisign ": "minisign", "for s in ": "glslangValidator"}

# What the manual says that an example prints, by a part of the example.
PRINTS = {
    "./install.sh cyberpunk --check": "The last run started",
    r".\install.bat cyberpunk --check": "The last run started",
    "get DLSS.Model": "M\n",
    "cyberpunk --latest": "0.1.5 to 0.1.6",
    "--frame-generation dlssg": "frame generation",
    "import Engine": "(288, 512, 4) float16 0.5\n",
    "import HipNetwork": "(256, 256, 40) ",
    "import Options": "'file.intact'",
}


def text_of(page):
    return PAGES[page].read_text("utf-8")


def examples_in(text):
    """Each block of examples, as a list of command lines or of one Python program."""
    for language, body in FENCE.findall(text):
        assert language in ("sh", "bat", "python", "json", "text"), f"is this an example?\n{body}"
        if language in ("sh", "bat"):
            yield [line.partition("  #")[0].strip() for line in body.splitlines()]
        elif language == "python":
            yield [body]


def all_examples():
    """By page. A page of 0.1.0 is left out while today's manual still shows all of its examples."""
    pages = {page: blocks for page in PAGES if (blocks := list(examples_in(text_of(page))))}
    shown = {example for blocks in pages.values() for block in blocks for example in block}
    for section in (ROOT / "tests/manual-0.1.0.md").read_text("utf-8").split("\n## ")[1:]:
        blocks = list(examples_in(section.replace(" GAME ", " cyberpunk ")))
        if not all(shown.issuperset(block) for block in blocks):
            pages[f"0.1.0/{section.split()[0]}"] = blocks
    return pages


EXAMPLES = all_examples()
LINES = sorted({line for blocks in EXAMPLES.values() for block in blocks for line in block})


def split_command(line):
    """The `main` that a line starts, if it is one of ours, and its arguments."""
    program, _, arguments = line.partition(" ")
    words = [path for word in shlex.split(arguments) for path in glob.glob(word) or [word]]
    return COMMANDS.get(re.split(r"[/\\]", program)[-1]), words


def run_example(example):
    if "\n" in example:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(example, {})
        return printed.getvalue()
    for start, program in IN_A_SHELL.items():
        if example.startswith(start):
            need_program(program)
            return run_program("sh", "-ec", example).out
    main, words = split_command(example)
    assert main, f"`{example}` is neither run nor listed"
    if main is install.main:
        words += ["--pins", "pins.json"]  # a release names no address for AMD's denoiser
    return run_main(main, *words).out


class Player(io.TextIOBase):
    """Agrees to everything, and wants no frame generation where that is asked."""

    def readline(self):
        return "None\n" if "Type 1 to" in sys.stderr.getvalue().splitlines()[-1] else "y\n"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The empty folder in which the reader types."""
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    return tmp_path / "here"


@pytest.fixture
def games(folder, home, tmp_path, monkeypatch):
    """A player's machine with three Steam games, two published releases, and files fetched by hand.

    Returns a function that puts d4r into two of the games, unless it is there.
    """
    Running(monkeypatch, tmp_path)
    monkeypatch.setenv("D4R_PROTON", str(home))
    monkeypatch.setattr("sys.stdin", Player())
    monkeypatch.setattr("d4r_installer.cli.prompts.interactive", lambda: True)
    steam, dlss = Steam(home), {"nvngx_dlss.dll": b"MZ"}
    steam.add_game(292030, "The Witcher 3", dlss | {"bin/x64_dx12/witcher3.exe": b"MZ"})
    roots = {
        "cyberpunk": steam.add_game(1091500, "Cyberpunk 2077", dlss | {"game.exe": b"MZ"}),
        "control": steam.add_game(870780, "Control", dlss | {"game.exe": b"MZ"}),
    }

    def with_d4r(*names):
        plug_in("gfx1101")
        for name in names:
            if not (roots[name] / "d4r").exists():
                d4r_install(name, "--release", "d4r-0.1.5-linux.zip")
        return roots

    with Vendor() as vendor:
        monkeypatch.setenv("D4R_RELEASES_URL", vendor.releases_url)
        vendor.pins_file(folder)
        files = frame_generation_files("L", vendor)
        for version in ("0.1.5", "0.1.6"):
            path = folder / f"d4r-{version}-linux.zip"
            vendor.publish(
                make_package(path, "L", version, vendor, targets=["gfx1101"], files=files), version
            )
        fetched = {"nvngx_dlss.dll": DLLS["dlss"], "nvngx_dlssd.dll": DLLS["dlssd"]}
        write_tree(folder, fetched | {"driver.exe": vendor.files["driver"]})
        yield with_d4r


@pytest.fixture
def pictures(folder, small_grid):  # noqa: F811
    write_capture(folder / "capture", [noisy_frame(1)])
    write_tree(folder, {"dlss/frame-000001.rgba16f": np.full((256, 256, 4), 0.5, "f2").tobytes()})


@pytest.fixture
def photos(folder):
    (folder / "frames").mkdir()
    for name in ("photo.jpg", "frames/1.png"):
        Image.linear_gradient("L").resize((48, 32)).save(folder / name)


@pytest.fixture
def checkout(folder):
    model = "runtime/d4r_runtime/engine/open_model"
    shutil.copytree(ROOT / model, folder / model)


@pytest.fixture
def shaders(folder):
    shutil.copytree(ROOT / "runtime/d4r_runtime/engine/shaders/temporal", folder, dirs_exist_ok=True)


@pytest.fixture
def compiler(monkeypatch):
    """For pages that build kernels and run none."""
    monkeypatch.setattr(
        "d4r_kernels.build.compile_unit", lambda unit: gpu_object(unit.target.name, unit.mode)
    )


@pytest.fixture
def freezer(monkeypatch):
    """Freezing takes minutes, so the zip gets a stand-in program. test_frozen.py uses the real ones."""

    def freeze(copy, progress):
        files = add_files(copy, {"d4r-install": from_bytes(b"the installer", 0o755)})
        return Programs(copy, files, {"python": "3"}, [])

    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1")
    monkeypatch.setattr(build, "require_tools", lambda: None)
    monkeypatch.setattr(build, "frozen_programs", freeze)


# What an example takes for granted, by a word of it.
NEEDS = {
    "capture": "pictures",
    "photo.jpg": "photos",
    "HipNetwork": "checkout",
    "glslangValidator": "shaders",
    "d4r-release build": "freezer",
}
FROM_NOTHING = ("README.md", "windows.md", "linux.md")


def simulates(page):
    return re.search(r"\bsim\b", str(EXAMPLES[page]))


@pytest.mark.parametrize(
    "page", [pytest.param(page, marks=[pytest.mark.slow] if simulates(page) else []) for page in EXAMPLES]
)
def test_a_pages_examples_run_in_order(page, folder, request):
    whole = str(EXAMPLES[page])
    for word, fixture in NEEDS.items():
        if word in whole:
            request.getfixturevalue(fixture)
    if "d4r-release" in whole and not simulates(page):
        request.getfixturevalue("compiler")
    for block in EXAMPLES[page]:
        roots = {}
        shutil.rmtree(os.environ["D4R_SYSFS"], ignore_errors=True)  # no HIP could drive the made-up Radeon
        if re.search("cyberpunk|Witcher|d4r-install --", str(block)):
            names = [name for name in ("cyberpunk", "control") if name in whole and page not in FROM_NOTHING]
            roots = request.getfixturevalue("games")(*names)
        for example in block:
            if example.startswith(ONLY_PARSED + OF_OTHER_TOOLS):
                continue
            if example.endswith("cyberpunk --check"):  # the reader has played by now
                log = shim_log("L", r"portable install in Z:\game\d4r")
                write_tree(roots["cyberpunk"], {"d4r/d4r_nvngx.log": log})
            printed = run_example(example)
            assert all(text in printed for part, text in PRINTS.items() if part in example), printed


def test_every_listed_exception_is_still_in_the_manual():
    for part in (*ONLY_PARSED, *OF_OTHER_TOOLS, *IN_A_SHELL, *PRINTS):
        assert any(part in line for line in LINES), part


class Accepted(BaseException):
    """Ends a command as soon as its parser has taken the arguments."""


@pytest.fixture
def accepts(monkeypatch):
    """Fails the test unless the real parser takes a command line."""
    for name in ("parse_args", "parse_intermixed_args"):

        def parse_and_stop(*arguments, parse=getattr(argparse.ArgumentParser, name)):  # noqa: B008
            parse(*arguments)
            raise Accepted

        monkeypatch.setattr(argparse.ArgumentParser, name, parse_and_stop)

    def check(line):
        # The evaluation hands its flags on.
        main, words = split_command(line.replace("python -m training.evaluate", "d4r-run upscale IN -o OUT"))
        try:
            if main:
                main(words)
            else:
                monkeypatch.setattr("sys.argv", words[1:] if words[0] == "-m" else words)
                runpy.run_path(str(script_of(words)), run_name="__main__")
        except Accepted:
            return
        pytest.fail(f"`{line}` is refused")

    return check


def script_of(words):
    return ROOT / (f"{words[1].replace('.', '/')}.py" if words[0] == "-m" else words[0])


def spans(page):
    return re.findall(r"`([^`]+)`", FENCE.sub("", text_of(page)))


def test_the_commands_that_are_not_run_are_accepted(accepts):
    named = [span for page in PAGES.keys() - {"measurements.md"} for span in spans(page)]  # it abbreviates
    inline = [span for span in named if re.match(r"\S*install\S* |\S+ \S+ \S", span)]
    lines = inline + [line for line in LINES if line.startswith(ONLY_PARSED)]
    ours = [line for line in lines if split_command(line)[0] and not line.endswith("--help")]
    assert len(ours) > 5
    for line in ours:
        accepts(line)


@pytest.mark.slow
def test_the_training_commands_are_accepted(accepts, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.syspath_prepend(ROOT)
    for line in LINES:
        if line.startswith("python "):
            accepts(line)


def test_the_files_and_extras_that_other_tools_are_given_exist():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
    inline = [span for page in PAGES for span in spans(page) if span.startswith(("python ", *OF_OTHER_TOOLS))]
    lines = " ".join(inline + [line for line in LINES if line.startswith(OF_OTHER_TOOLS)])
    paths = re.findall(r"\b(?:tests|benchmarks)/[\w/.]+", lines)
    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []
    assert set(re.findall(r"\.\[(\w+)\]", lines)) <= extras.keys()


def test_every_flag_that_the_prose_names_exists(capsys):
    subcommands = {
        install.main: [[]],
        config.main: [["list"], ["copy"]],
        release.main: [["build"], ["verify"]],
        run.main: [[tool] for tool in run.TOOLS],
    }
    for main, starts in subcommands.items():
        for start in starts:
            with pytest.raises(SystemExit):
                main([*start, "--help"])
    scripts = [*ROOT.glob("training/**/*.py"), *ROOT.glob("benchmarks/*.py")]
    known = capsys.readouterr().out + "".join(path.read_text("utf-8") for path in scripts)
    named = " ".join(span for page in PAGES for span in spans(page))
    flag = re.compile(r"--[a-z][a-z0-9-]*")
    assert set(flag.findall(named)) <= set(flag.findall(known))


# A command for each row of the table of JSON keys.
JSON_ROWS = {
    "a change to a game": "d4r-install cyberpunk",
    "several games": "d4r-install --all --off",
    "`--list`": "d4r-install --list",
    "`--check`": "d4r-install cyberpunk --check",
    "`--releases`": "d4r-install --releases",
    "`--disk-use`": "d4r-install --disk-use",
    "`--clean`": "d4r-install --clean",
    "`d4r-config get`": "d4r-config cyberpunk get DLSS.Model",
    "`set`, `unset`": "d4r-config cyberpunk set DLSS.Model M",
    "`list`": "d4r-config cyberpunk list",
    "`copy`": "d4r-config cyberpunk copy control",
    "`validate`": "d4r-config cyberpunk validate",
}


def test_the_json_keys_are_those_of_the_table(games):
    with (games("cyberpunk", "control")["cyberpunk"] / "d4r/d4r.ini").open("a") as ini:
        ini.write("[DLSS]\nShowWatermark = false\n")  # a repeated key gives `validate` a note
    rows = re.findall(r"^\| (.+?) \| (.*`.*) \|$", text_of("scripting.md"), re.MULTILINE)
    assert [row for row, _ in rows] == list(JSON_ROWS)
    for row, cell in rows:
        keys = re.findall(r"`(\w+)", re.sub(r"\(.*?\)", "", cell))
        printed = run_example(f"{JSON_ROWS[row]} --json")
        assert [key for key in keys if f'"{key}":' not in printed] == [], row


def json_example(page):
    (example,) = [body for language, body in FENCE.findall(text_of(page)) if language == "json"]
    return example


def test_the_pins_file_and_the_frame_list_open(folder):
    pixels = 1280 * 720
    planes = {"color-0": bytes(8 * pixels), "motion-0": bytes(4 * pixels), "depth-0": bytes(4 * pixels)}
    examples = {"pins.json": json_example("scripting.md"), "frames.json": json_example("engine.md")}
    write_tree(folder, planes | {name: text.encode() for name, text in examples.items()})
    assert read_overrides(folder / "pins.json") == json.loads(examples["pins.json"])["pins"]
    assert len(read_sequence(folder / "frames.json").frames) == 1


def anchors(path):
    headings = re.findall(r"^#+ (.+)", FENCE.sub("", path.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere_and_no_example_hides_outside_a_fence(page):
    prose = FENCE.sub("", text_of(page))
    assert not re.search(r"\n\n {4}\S", prose)
    for link in re.findall(r"\]\((?!https://)([^)]+)\)", prose):
        name, _, anchor = link.partition("#")
        target = PAGES[page].parent / (name or page)
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_leads_to_every_page_and_the_changelog_to_this_version():
    assert [page for page in PAGES if f"{page})" not in text_of("README.md")] == ["README.md"]
    assert f"\n## {__version__}\n" in text_of("CHANGELOG.md")
