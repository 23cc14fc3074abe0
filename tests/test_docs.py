"""The Python examples of the manual run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

from gpucorcon.cli import parser

ROOT = Path(__file__).parents[1]
PAGES = {
    path: path.read_text(encoding="utf-8")
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
}
RELEASED = (ROOT / "tests/released/manual.md").read_text(encoding="utf-8")
EXAMPLES = [
    pytest.param(code, id=path.name)
    for path, text in {**PAGES, Path("released"): RELEASED}.items()
    for code in re.findall(r"```python\n(.*?)```", text, re.S)
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_examples_run(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(code, names)
    assert "gpucorcon" in names


@pytest.mark.parametrize("line", sorted(set(re.findall(r"^gpucorcon (.*)", RELEASED, re.M))))
def test_released_commands_are_understood(line):
    assert parser.build().parse_args(line.split()).command == line.split()[0]


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (page.parent / file).resolve() if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
