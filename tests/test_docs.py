"""The manual's links resolve, and its snippets run. docs/extending.md lists the marks for them."""

import configparser
import re
import runpy
import shlex
import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from pkgutil import resolve_name

import click
import laspy
import numpy as np
import pytest
import trimesh
from click.testing import CliRunner
from markdown_it import MarkdownIt
from mmengine import Config
from mmengine.evaluator import Evaluator
from mmengine.runner import Runner
from PIL import Image

from msta3d.apis.configs import config_path, shipped_configs
from msta3d.cli.main import main
from msta3d.synthetic.room import generate_room

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)

# These take the place of the documented options of the same names.
FEWER = {
    "generate": "--rooms 2 --workers 1",
    "generate-rescans": "--rooms 1 --val-rooms 1 --test-rooms 1 --workers 1",
    "generate-shapes": "--shapes 2 --workers 1",
    "generate-views": "--views 2 --val-views 1 --test-views 1 --workers 1",
    "prepare": "--workers 1",
}
MOST_ROUNDS = 4  # Epochs or steps. Stage 3 of the prompts starts from stage 2's fourth epoch.


def parse(page):
    return MarkdownIt("gfm-like", {"linkify": False}).parse(page.read_text("utf-8"))


def inline(page, kind):
    return [child for token in parse(page) for child in token.children or () if child.type == kind]


def blocks(page):
    """Yield each code block's line number, language, text and the comment before it."""
    for before, token in pairwise(parse(page)):
        if token.type == "fence":
            comment = before.content if before.type == "html_block" else ""
            mark = comment.strip().removeprefix("<!-- ").removesuffix(" -->")
            yield token.map[0] + 1, token.info, token.content, mark


def shell_lines(text):
    return text.replace("\\\n", " ").splitlines()


def anchors(page):
    """Return the anchors that GitHub gives a page's headings."""
    tokens = parse(page)
    titles = [tokens[i + 1].content for i, t in enumerate(tokens) if t.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def resolves(folder, link):
    file, _, anchor = link.partition("#")
    return (folder / file).exists() and (not anchor or anchor in anchors(folder / file))


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_links_resolve(page):
    links = [token.attrs["href"] for token in inline(page, "link_open")]
    links += [token.attrs["src"] for token in inline(page, "image")]
    local = [page.name + link if link[0] == "#" else link for link in links if "://" not in link]
    assert [link for link in local if not resolves(page.parent, link)] == []


def test_the_readme_lists_every_page():
    links = {ROOT / token.attrs["href"] for token in inline(PAGES[0], "link_open")}
    assert set(PAGES[1:]) <= links


def test_the_pages_that_code_points_to_exist():
    files = [
        file
        for folder in ("projects", "configs", "tools", "tests")
        for suffix in ("py", "sh")
        for file in (ROOT / folder).rglob(f"*.{suffix}")
    ]
    pointer = re.compile(r"docs/[\w-]+\.md(?:#[\w-]+)?")
    found = [(file, link) for file in files for link in pointer.findall(file.read_text("utf-8"))]
    assert found
    assert [(file, link) for file, link in found if not resolves(ROOT, link)] == []


def test_the_reference_is_up_to_date():
    tool = runpy.run_path(str(ROOT / "tools/write_reference.py"))
    current = tool["PAGE"].read_text("utf-8") == tool["reference"]()
    assert current, "docs/reference.md is out of date: run `python tools/write_reference.py`"


@each_page
def test_the_configs_paths_and_modules_that_a_page_names_exist(page, plugin):
    named = re.findall(r"[` ]([a-z][a-z\d_-]*_\dxb\d+-[\w-]+)", page.read_text("utf-8"))
    assert set(named) <= set(shipped_configs())
    code = [token.content for token in inline(page, "code_inline")]
    code = "\n".join(code + [text for _, kind, text, _ in blocks(page) if kind == "bash"])
    paths = re.findall(r"(?<![\w/.])(?:tools|configs|tests|msta3d)/[\w./-]*", code)
    paths = [re.sub("^msta3d/", "projects/MSTA3D/msta3d/", path) for path in paths]
    assert [path for path in paths if not (ROOT / path).exists()] == []
    for name in re.findall(r"(?<![\w/.])msta3d\.(?!pth)[\w.]*\w", code):
        resolve_name(name)
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    assert set(re.findall(r'"\.\[([\w-]+)\]"', code)) <= set(setup["options.extras_require"])


def check_command(words):
    """Check that some words name a subcommand of ours, and only options that it has."""
    command = main
    while words and isinstance(command, click.Group):
        command = command.get_command(click.Context(command), words[0])
        assert command, f"there is no command {words[0]}"
        words = words[1:]
    options = {name for parameter in command.params for name in parameter.opts}
    assert {word for word in words if word.startswith("--")} <= options


def mim_script(words, monkeypatch):
    """Parse a mim command, and return mmdet3d's script with the arguments that mim gives it."""
    name, *words = words
    tools = Path(find_spec("mmdet3d").origin).parent / ".mim/tools"
    if name == "run":
        assert words[0] == "mmdet3d"
        monkeypatch.setattr(sys, "argv", words[1:])
        return runpy.run_path(str(next(tools.glob(f"*/{words[1]}.py"))))
    given = import_module(f"mim.commands.{name}").cli.make_context(name, words).params
    assert given["package"] == "mmdet3d"
    checkpoint = [given["checkpoint"]] if name == "test" else []
    monkeypatch.setattr(sys, "argv", [name, given["config"], *checkpoint, *given["other_args"]])
    monkeypatch.setenv("LOCAL_RANK", "0")  # The script would set it for good.
    return runpy.run_path(str(tools / f"{name}.py"))


def run_tool(words, monkeypatch):
    monkeypatch.setattr(sys, "argv", words)
    runpy.run_path(str(ROOT / words[0]), run_name="__main__")


def check_tool(script, words, monkeypatch, capsys):
    """Check that a script's help has each option, subcommand and choice among some words."""
    keywords = [word for word in words if re.fullmatch("[a-z_-]+", word)]
    subcommand = [word for word in words[:1] if word in keywords and word[0] != "-"]
    with pytest.raises(SystemExit, match="0"):
        run_tool([script, *subcommand, "--help"], monkeypatch)
    assert set(keywords) <= set(re.findall(r"[\w-]+", capsys.readouterr().out))


@each_page
def test_what_is_not_run_has_real_commands_and_options(page, plugin, monkeypatch, capsys):
    spans = [token.content for token in inline(page, "code_inline")]
    lines = [span for span in spans if span.startswith(("msta3d ", "python tools/"))]
    for _, kind, text, mark in blocks(page):
        if mark.startswith("not run: ") and kind == "python":
            compile(text, page, "exec")
        elif mark.startswith("not run: "):
            lines += shell_lines(text)
    for line in lines:
        match shlex.split(re.sub(r"\$\(.*?\)", "VALUE", line), comments=True):
            case ["msta3d", *words] | ["python", "-m", "msta3d", *words]:
                check_command(words)
            case ["mim", *words]:
                mim_script(words, monkeypatch)["parse_args"]()
            case ["python", script, *words] if script.startswith("tools/") and words:
                check_tool(script, words, monkeypatch, capsys)


@pytest.fixture(scope="module")
def given(tmp_path_factory, encoders, text_model):
    """The files that the pages assume, and tiny encoders in folders named like the real ones."""
    from transformers import BertConfig, BertModel, BertTokenizer

    folder, room = tmp_path_factory.mktemp("given"), generate_room(3)
    semantic, instance = room.fields["semantic"], room.fields["instance"]
    xyz = room.xyz - room.xyz[semantic == 5][0] + (1.2, 0.4, 0.8)  # The pages click on a chair.
    (folder / "more_scans").mkdir()
    for name in ("room", "other", "monday", "friday", "more_scans/hall"):
        trimesh.PointCloud(xyz, room.rgb).export(folder / f"{name}.ply")
    np.savetxt(folder / "room.txt", np.c_[xyz, room.rgb, semantic], "%.3f " * 3 + "%d %d %d %d")
    las = laspy.create()
    las.xyz = xyz
    las.write(folder / "room.laz")
    Image.fromarray(room.rgb[: 48 * 64].reshape(48, 64, 3)).save(folder / "photo.jpg")
    (folder / "my_scans").mkdir()
    for name in ("hall", "yard"):
        arrays = dict(xyz=xyz, rgb=room.rgb, semantic=instance % 3 + 1, instance=instance)
        np.savez(folder / f"my_scans/{name}.npz", **arrays)

    (folder / "google").mkdir()
    (folder / "google/siglip-base-patch16-224").symlink_to(encoders["siglip"])
    minilm = folder / "sentence-transformers/all-MiniLM-L6-v2"
    BertModel(BertConfig.from_pretrained(text_model, hidden_size=384)).save_pretrained(minilm)
    BertTokenizer.from_pretrained(text_model).save_pretrained(minilm)
    return folder


@pytest.fixture
def reader(given, tmp_path, monkeypatch, text_cache):
    """Works in an empty folder with the `given` files, where trainings are cut short."""
    for file in given.iterdir():
        (tmp_path / file.name).symlink_to(file)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)  # As `PYTHONPATH=.` does for a new process.
    from_cfg = Runner.from_cfg.__func__

    def shortened(cls, cfg):
        for key in {"max_epochs", "max_iters"} & set(cfg.train_cfg):
            cfg.train_cfg[key] = min(cfg.train_cfg[key], MOST_ROUNDS)
        return from_cfg(cls, cfg)

    monkeypatch.setattr(Runner, "from_cfg", classmethod(shortened))


def msta3d(words):
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout.strip()


def run_line(line, monkeypatch):
    """Let bash expand a line, and run our commands and mim's in this process."""
    line = re.sub(r"\$\(msta3d (.*?)\)", lambda found: msta3d(found[1].split()), line)
    expanded = subprocess.check_output(["bash", "-uc", f"printf '%s\\0' {line}"], text=True)
    match expanded.split("\0")[:-1]:
        case ["msta3d", *words]:
            fewer = FEWER.get(words[0], "").split()
            for option in set(words) & set(fewer[::2]):
                del words[words.index(option) : words.index(option) + 2]
            msta3d(words + fewer)
        case ["mim", *words]:
            mim_script(words, monkeypatch)["main"]()
        case ["python", *words]:
            run_tool(words, monkeypatch)
        case ["export", setting] | [setting] if "=" in setting:
            monkeypatch.setenv(*setting.split("=", 1))
        case ["cp", *_] as words:
            subprocess.check_call(words)
        case _:
            pytest.fail("this cannot run in a test: mark its block with <!-- not run: REASON -->")


def build_config(file):
    from mmdet3d.registry import MODELS

    cfg = Config.fromfile(file)
    MODELS.build(cfg.model)
    Evaluator(cfg.val_evaluator)


def run_python(text, mark, names):
    if mark.startswith("inherits: "):
        base = config_path(mark.removeprefix("inherits: "))
        text = f"# part.py\n_base_ = [{str(base)!r}]\n{text}"
    if file := re.match(r"# (\w+\.py)\n", text):
        Path(file[1]).write_text(text)
        if "_base_" in text:
            build_config(file[1])
    else:
        exec(text, names)


def runnable(page):
    kinds = ("bash", "python")
    return [b for b in blocks(page) if b[1] in kinds and not b[3].startswith("not run: ")]


@pytest.mark.parametrize("page", list(filter(runnable, PAGES)), ids=lambda page: page.stem)
def test_the_snippets_run(page, reader, monkeypatch):
    names = {}
    for number, kind, text, mark in runnable(page):
        print(f"{page.name}:{number}\n{text}")  # A failure's output ends with its block.
        if kind == "python":
            run_python(text, mark, names)
        else:
            for line in shell_lines(text):
                run_line(line, monkeypatch)
