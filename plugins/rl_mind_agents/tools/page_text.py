"""The readable text of a web page."""

import codecs
import re
from html.parser import HTMLParser

from rl_mind_agents.tools.download import Page

HIDDEN = {"script", "style", "template", "noscript", "svg"}
BLOCKS = {
    *("title", "p", "div", "br", "hr", "li", "dt", "dd", "tr", "pre", "blockquote", "table"),
    *("section", "article", "header", "footer", "nav", "ul", "ol", *(f"h{n}" for n in range(1, 7))),
}


def decoded(page: Page) -> str:
    """By its byte-order mark, its header or its own declaration; failing those, as UTF-8."""
    is_text = page.media_type.startswith("text/") or page.media_type.endswith(("json", "xml"))
    if not is_text:
        raise ValueError(f"the page is {page.media_type}, not text")
    for mark, encoding in ((codecs.BOM_UTF8, "utf-8-sig"), (b"\xff\xfe", "utf-16")):
        if page.body.startswith(mark):
            return page.body.decode(encoding, errors="replace")
    declared = re.search(rb"<meta[^>]*charset=[\"']?([\w-]+)", page.body[:2048], re.I)
    charset = page.charset or (declared[1].decode() if declared else "utf-8")
    try:
        return page.body.decode(charset, errors="replace")
    except (LookupError, UnicodeError):
        return page.body.decode(errors="replace")


def extract_text(html: str) -> str:
    """A line for each block of the page, without markup, scripts or styles."""
    reader = _TextReader()
    reader.feed(html + "\n")  # never closed: old parsers take quadratic time over unfinished tags
    lines = (" ".join(line.split()) for line in "".join(reader.pieces).split("\n"))
    return "\n".join(filter(None, lines))


class _TextReader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._hidden_depth = self._pre_depth = 0

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._at_tag(tag, +1)

    def handle_endtag(self, tag: str) -> None:
        self._at_tag(tag, -1)

    def handle_data(self, data: str) -> None:
        if not self._hidden_depth:
            self.pieces.append(data if self._pre_depth else data.replace("\n", " "))

    def parse_marked_section(self, i: int, report: int = 1) -> int:
        return self.parse_bogus_comment(i)  # as browsers do; the default raises on "<![x"

    def _at_tag(self, tag: str, change: int) -> None:
        self._hidden_depth = max(0, self._hidden_depth + change * (tag in HIDDEN))
        self._pre_depth = max(0, self._pre_depth + change * (tag == "pre"))
        self.pieces.append("\n" if tag in BLOCKS else " " if tag in ("td", "th") else "")
