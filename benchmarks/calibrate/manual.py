"""The table of the rule's weights in the manual."""

import re

from ..report import DOCS, markdown

PAGE = DOCS / "choosing-a-rank.md"
MEANINGS = {
    "stands out": "the last component gains 1 to 2 times as much as any later one",
    "stands far out": "the same, from 1 to 10 times",
    "only noise follows": "it gains 1.1 to 1.5 times what noise would, and no later one does"
    "; this fades as CORCONDIA falls from −1,000 to −100,000",
    "kept by the next rank": "every component is still there, to a congruence of 0 to 0.999",
    "later ranks stand out": "two higher, sound ranks gain 1.5 to 4 times as much as any after them"
    "; one counts half",
    "high for no reason": "the rank goes from 1 to 30, as far as it does not stand out",
    "twins": "two components have a congruence of 0.997 to 0.9999 in one mode",
}


def table(weights):
    terms = weights["ranks"].items()
    rows = [[name, MEANINGS[name], f"{value:+.1f}".replace("-", "−")] for name, value in terms]
    return markdown(["Term", "Rises from 0 to 1 as", "Weight"], rows)


def write(weights):
    block = f"<!-- weights -->\n{table(weights)}\n<!-- end -->"
    text = re.sub(r"<!-- weights -->.*?<!-- end -->", block, PAGE.read_text("utf-8"), flags=re.S)
    PAGE.write_text(text, "utf-8")
