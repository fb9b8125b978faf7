"""Write a table of ready-made text as pandas would.

ArviZ 1.x shows every row, and pandas' own writers would take longer than all the statistics.
"""

import html
import itertools
from pathlib import Path
from typing import Any

import pandas as pd


def is_plain_text(table: pd.DataFrame) -> bool:
    """Whether the axes have no names, and every label and cell is text that needs no care."""
    if table.empty or table.index.names != [None] or table.columns.names != [None]:
        return False
    if pd.get_option("display.colheader_justify") != "right":
        return False
    parts = table.index.tolist(), table.columns.tolist(), table.to_numpy().ravel().tolist()
    try:
        text = " ".join(itertools.chain(*parts))
    except TypeError:
        return False
    narrow = text.isascii() or not pd.get_option("display.unicode.east_asian_width")
    return narrow and text.isprintable() and "  " not in text


def write_text(table: pd.DataFrame) -> str:
    """Return ``table.to_string()`` for a table of plain text."""
    labels, titles = table.index.tolist(), table.columns.tolist()
    columns = table.to_numpy().T.tolist()
    line = f"%-{max(map(len, labels))}s"
    for title, cells in zip(titles, columns, strict=True):
        line += f" %{max(len(title), 1 + max(map(len, cells)))}s"
    rows = [("", *titles), *zip(labels, *columns, strict=True)]
    return "\n".join([line % row for row in rows])


def write_html(table: pd.DataFrame) -> str:
    """Return ``table.to_html()`` for a table of plain text."""
    columns = [table.index.tolist(), *table.to_numpy().T.tolist()]
    # Plain text holds no line break, so a whole column can be escaped at once.
    escaped = [html.escape("\n".join(cells), quote=False).split("\n") for cells in columns]
    markup = (
        "    <tr>\n      <th>%s</th>\n" + "      <td>%s</td>\n" * table.shape[1] + "    </tr>\n"
    )
    body = "".join([markup % row for row in zip(*escaped, strict=True)])
    head, end, tail = table.iloc[:0].to_html().rpartition("  </tbody>")
    return head + body + end + tail


def deliver(text: str, target: Any, encoding: str | None) -> str | None:
    """Write `text` to a path or an open file, or return it if there is no `target`."""
    if target is None:
        return text
    if hasattr(target, "write"):
        target.write(text)
    else:
        Path(target).expanduser().write_text(text, encoding or "utf-8")
    return None
