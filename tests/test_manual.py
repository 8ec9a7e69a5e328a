"""The manual's commands and Python examples run, and its links lead somewhere."""

import re
import shlex
import shutil
from itertools import pairwise
from pathlib import Path

import pytest

from cardiorules.resources import get_samples_directory
from cardiorules_app.cli.group import COMMANDS, command_group
from cardiorules_app.main import main

ROOT = Path(__file__).parents[1]
PAGES = {
    path: path.read_text("utf-8")
    for pattern in ("README.md", "docs/*.md", "samples/README.md")
    for path in sorted(ROOT.glob(pattern))
}


def iter_code_blocks(language, required_pattern=""):
    """Yield a parameter with the concatenated `language` blocks of each page that has any."""
    for path, text in PAGES.items():
        code = "".join(re.findall(f"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE))
        if code and re.search(required_pattern, code, re.MULTILINE):
            yield pytest.param(code, id=path.relative_to(ROOT).as_posix())


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(get_samples_directory(), "samples")


@pytest.mark.parametrize("script", list(iter_code_blocks("sh", "^cardiorules ")))
def test_shell_examples_succeed(project, script):
    """Lines that install, test or benchmark start with another word, and are left alone."""
    for line in re.findall("^cardiorules (.*)", script, re.MULTILINE):
        arguments = shlex.split(line, comments=True)
        assert main(arguments) == 0, line
        for option, value in pairwise(arguments):
            if option in ("--report", "--save-model", "--output", "--save"):
                assert Path(value).stat().st_size, line
            elif option == "--log-dir":
                assert list(Path(value).glob("*.log")), line


@pytest.mark.parametrize("code", list(iter_code_blocks("python")))
def test_python_examples_succeed(project, code):
    exec(code, {})


def test_every_code_block_names_its_language():
    for path, text in PAGES.items():
        openings = re.findall("^```(.*)", text, re.MULTILINE)[::2]
        assert set(openings) <= {"sh", "python", "json", "text"}, path.name


def test_the_manual_names_every_option():
    parameters = (p for name in COMMANDS for p in command_group.get_command(None, name).params)
    flags = {f for p in parameters if not getattr(p, "hidden", True) for f in p.opts}
    assert flags <= set(re.findall(r"--[a-z-]+", PAGES[ROOT / "docs" / "command-line.md"]))


def test_every_link_leads_to_a_file():
    links = (
        path.parent / target
        for path, text in PAGES.items()
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", text)
    )
    assert [link for link in links if not link.exists()] == []
