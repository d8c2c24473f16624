"""Shows a scan in a notebook."""

from collections.abc import Iterable
from html import escape

from . import types


class ScanResult(types.ScanResult):
    """What `dedup` would do."""

    def _repr_html_(self) -> str:
        facts = {
            "Key": ", ".join(self.keys),
            "Row to keep": " ".join([self.survivor.mode or "any", ", ".join(self.survivor.order_by)]),
            "Only where": self.where,
            "Rows": f"{self.rows:,}",
            "Rows to remove": f"{self.rows_to_remove:,} ({self.rows_to_remove / max(self.rows, 1):.1%})",
            "Keys with duplicates": f"{self.duplicate_keys:,}",
            "Most copies of a key": f"{self.max_copies:,}",
            "Can be undone": "yes" if self.reversible else "no",
        }
        parts = [f"<h4>{escape(self.table)}</h4>", _table([name, value] for name, value in facts.items() if value)]
        parts += [f"<p><b>{'Would be refused' if each.refuses else 'Warning'}:</b> {escape(each.message)}</p>" for each in self.warnings]
        for sample in self.samples:
            rows = [[column.name, *("NULL" if value is None else value for value in column.values)] for column in sample.columns]
            outcomes = ["stays", *["goes"] * (len(rows[0]) - 2)]
            parts += [f"<p>A key with {sample.copies:,} copies</p>", _table([["", *outcomes], *rows])]
        return "".join(parts)


def _table(rows: Iterable[list[str]]) -> str:
    def cell(tag: str, text: str) -> str:
        return f'<{tag} style="text-align:left">{escape(text)}</{tag}>'

    lines = (cell("th", name) + "".join(cell("td", value) for value in values) for name, *values in rows)
    return "<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"
