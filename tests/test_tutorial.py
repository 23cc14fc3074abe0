"""The tutorial prints what it says it prints, and draws the figures that it shows.

``python tests/test_tutorial.py`` writes its printed output and its figures anew.
"""

import contextlib
import doctest
import io
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from gpucorcon.cli import main

PAGE = Path(__file__).parents[1] / "docs" / "tutorial.md"
TEXT = PAGE.read_text(encoding="utf-8")
FIGURES = re.findall(r"\]\(tutorial/(.*?)\)", TEXT)


def rerun():
    """The page with the output that its examples give now. Files go to the current folder."""
    names = {}

    def block(match):
        lines = []
        for example in doctest.DocTestParser().get_examples(match[1]):
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(compile(example.source, PAGE.name, "single"), names)
            lines += [">>> " + "\n... ".join(example.source.splitlines())]
            lines += printed.getvalue().splitlines()
        return "\n".join(["```pycon", *lines, "```"])

    return re.sub(r"```pycon\n(.*?)```", block, TEXT, flags=re.S)


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_printed_output_is_current(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert rerun() == TEXT
    assert sorted(path.name for path in tmp_path.glob("*.png")) == sorted(FIGURES)


def test_the_commands_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for line in re.findall(r"^gpucorcon (.*)", TEXT, re.M):
        assert main(line.split()) == 0
    assert "3 components" in capsys.readouterr().out
    assert len(Path("fmax.csv").read_text().splitlines()) == 41


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        PAGE.write_text(rerun(), encoding="utf-8")
        for name in FIGURES:
            shutil.copy(name, PAGE.with_suffix("") / name)
