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


def ratio(entry, entries):
    """Against the fastest peer that is accurate enough or, if none is, the fastest of all."""
    rivals = [
        e for e in entries if not e["who"].startswith("gpucorcon") and "pilot" not in e["who"]
    ]
    if not rivals or not entry["who"].startswith("gpucorcon"):
        return None
    return (
        min(e["seconds"] for e in [e for e in rivals if e["counts"]] or rivals) / entry["seconds"]
    )


def race_table(name, works):
    rows = []
    for work, entries in works.items():
        for index, entry in enumerate(
            sorted(entries, key=lambda e: not e["who"].startswith("gpucorcon"))
        ):
            faster = ratio(entry, entries)
            verdict = times(faster) if faster else ""
            if faster and faster < (entry["target"] or 0):
                print(f"{work}: {faster:.1f}x misses the target of {entry['target']}x")
            accuracy = entry["accuracy"] + " †" * (not entry["counts"])
            rows.append(
                [work * (index == 0), entry["who"], duration(entry["seconds"]), accuracy, verdict]
            )
    return markdown(
        ["Work", "Library", "Time", ACCURACY.get(name, "Accuracy"), "Against the fastest peer"],
        rows,
    )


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
