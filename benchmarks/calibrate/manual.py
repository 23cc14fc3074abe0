"""The table of the rule's weights in the manual."""

import re

from ..report import DOCS, markdown

PAGE = DOCS / "choosing-a-rank.md"
MEANINGS = {
    "stands out": "the last component gains 1 to 2 times as much as any later one",
    "cliff": "the same, from 1 to 30 times",
    "last above white noise": "it is above the noise, the noise is white, and no later one is",
    "kept by the next rank": "every component is still there, to a congruence of 0 to 0.999",
    "next is inconsistent": "the next rank's CORCONDIA is 0 to −10,000",
    "next is large": "the next component makes 1 to 100 % of what its model explains",
    "next is the last": "the next rank is sound, and the last above white noise",
    "later cliff": "a later sound rank gains 1 to 4 times as much as any after it",
    "later cliffs": "the same, summed over up to three such ranks",
    "within the noise": "the last component gains 1.5 to 0.5 times what noise would",
    "stray entries": "a component so far describes only 100 to 3 entries",
    "twins": "two components have a congruence of 0.997 to 0.9999 in one mode",
    "inconsistent": "CORCONDIA is 100 to −1,000,000",
    "starts disagree": "50 to 10 % of the starts found this fit",
    "rank 0": "the rank is 0",
    "rank 1": "the rank is 1",
    "halves differ": "split halves agree to 0.95 to 0.5, with 15 to 60 samples; leading ranks only",
}


def table(weights):
    terms = (weights["ranks"] | weights["halves"]).items()
    rows = [[name, MEANINGS[name], f"{value:+.1f}".replace("-", "−")] for name, value in terms]
    return markdown(["Term", "Rises from 0 to 1 as", "Weight"], rows)


def write(weights):
    block = f"<!-- weights -->\n{table(weights)}\n<!-- end -->"
    text = re.sub(r"<!-- weights -->.*?<!-- end -->", block, PAGE.read_text("utf-8"), flags=re.S)
    PAGE.write_text(text, "utf-8")
