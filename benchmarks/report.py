"""From pytest-benchmark's JSON to the tables and the chart of ``docs/benchmarks.md``."""

import re
from collections import defaultdict
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
ACCURACY = {
    "study": "Within 1 point",
    "scans": "Explained % at ranks 3 / 4 / 5 / 6",
}


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{float(f'{seconds / size:.3g}'):g} {unit}"
    return f"{seconds * 1e6:.0f} µs"


def times(gain):
    return f"**{gain:.{0 if gain >= 10 else 1}f}x**"


def markdown(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def fastest_peer(entries):
    """The fastest of those that are accurate enough or, if none is, of all."""
    peers = [e for e in entries if not e["who"].startswith("gpucorcon") and "pilot" not in e["who"]]
    return min([e for e in peers if e["counts"]] or peers, key=lambda e: e["seconds"])


def race_table(name, works):
    """One row for each work. The terminal gets every library's figures, and any missed target."""
    rows = []
    for work, entries in works.items():
        ours, peer = next(e for e in entries if e["who"] == "gpucorcon"), fastest_peer(entries)
        gain = peer["seconds"] / ours["seconds"]
        for entry in entries:
            print(f"{work}: {entry['who']}, {duration(entry['seconds'])}, {entry['accuracy']}")
        if gain < (ours["target"] or 0):
            print(f"{work}: {gain:.1f}x misses the target of {ours['target']}x")
        timings = duration(ours["seconds"]), f"{peer['who']}: {duration(peer['seconds'])}"
        accuracies = (e["accuracy"] + " †" * (not e["counts"]) for e in (ours, peer))
        rows.append([work, *timings, times(gain), *accuracies])
    header = ["Work", "gpucorcon", "The fastest peer", "Gain", ACCURACY.get(name, "Accuracy")]
    return markdown([*header, "The peer's"], rows)


def chart(works, path, title):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 1.4 + 0.45 * len(works)), layout="constrained")
    axes, points = figure.subplots(), defaultdict(list)
    for row, entries in enumerate(works.values()):
        for entry in entries:
            points[entry["who"]].append((entry["seconds"], row))
    for (who, pairs), marker in zip(points.items(), "osD^vP*X", strict=False):
        axes.scatter(*zip(*pairs, strict=True), label=who, marker=marker, s=45, zorder=2)
    axes.set(xscale="log", xlabel="seconds", title=title, ylim=(len(works) - 0.5, -0.5))
    axes.set_yticks(range(len(works)), list(works))
    axes.grid(color="0.9")
    figure.legend(loc="outside lower center", ncols=5, frameon=False)
    figure.savefig(path, dpi=110)


def write(benchmarks, machine):
    """Replace the tables that were measured, and leave the others."""
    races, notes = defaultdict(lambda: defaultdict(list)), {}
    for benchmark in benchmarks:
        info = benchmark["extra_info"]
        if "rows" in info:
            notes.setdefault(info["table"], (info["header"], []))[1].extend(info["rows"])
        elif info:
            races[info["table"]][info["work"]].append(info)
    tables = {name: race_table(name, works) for name, works in races.items()}
    tables |= {name: markdown(*table) for name, table in notes.items()}
    if "study" in races:
        chart(races["study"], DOCS / "study-times.png", "Time of a compression study")
    page = DOCS / "benchmarks.md"
    text = page.read_text(encoding="utf-8")
    for name, table in {**tables, "machine": machine}.items():
        block = f"<!-- {name} -->\n{table}\n<!-- end -->"
        text, found = re.subn(
            rf"<!-- {name} -->\n.*?<!-- end -->", lambda _, new=block: new, text, flags=re.S
        )
        text += f"\n## {name.capitalize()}\n\n{block}\n" * (not found)
        print(f"\n{table}")
    page.write_text(text, encoding="utf-8")
