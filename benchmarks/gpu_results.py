"""The results of a run on a GPU, which are on disk from the moment each is known."""

import json
from collections import defaultdict


class Results:
    """Rows of tables, in ``results.jsonl`` and as ``summary.md``. A later run adds to them."""

    def __init__(self, folder):
        self.folder, self._rows = folder, folder / "results.jsonl"
        folder.mkdir(parents=True, exist_ok=True)

    def add(self, table, row, **cells):
        """Fill in some cells of a row."""
        print(f"{row}: {', '.join(map(str, cells.values()))}", flush=True)
        with self._rows.open("a", encoding="utf-8") as file:
            print(json.dumps([table, row, cells]), file=file)
        (self.folder / "summary.md").write_text(self.summary(), encoding="utf-8")

    def summary(self):
        tables = defaultdict(lambda: defaultdict(dict))
        for line in self._rows.read_text(encoding="utf-8").splitlines():
            table, row, cells = json.loads(line)
            tables[table][row] |= cells
        return "\n".join(f"## {name}\n\n{_markdown(rows)}" for name, rows in tables.items())


def _markdown(rows):
    columns = list(dict.fromkeys(column for cells in rows.values() for column in cells))
    lines = [["", *columns], ["---"] * (1 + len(columns))]
    lines += [[row, *(cells.get(name, "") for name in columns)] for row, cells in rows.items()]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)
