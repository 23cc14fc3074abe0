"""The Python examples of this manual and the released ones run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = {
    path: path.read_text(encoding="utf-8")
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
}
RELEASED = {path: path.read_text(encoding="utf-8") for path in ROOT.glob("tests/released/*/*.md")}
EXAMPLES = {  # one that several manuals have runs once
    code: f"{path.parent.name}/{path.name}"
    for path, text in sorted({**RELEASED, **PAGES}.items(), reverse=True)
    for code in re.findall(r"```python\n(.*?)```", text, re.S)
}


@pytest.mark.parametrize("code", EXAMPLES, ids=EXAMPLES.get)
def test_examples_run(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(code, names)
    assert "gpucorcon" in names


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (page.parent / file).resolve() if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
