"""What views 6 to 8 are made of."""

from dataclasses import dataclass

from grpotop.widgets.listing import Rows
from grpotop.widgets.reader import Article


@dataclass(frozen=True)
class Page:
    rows: Rows
    article: Article

    @property
    def wanted_rows(self) -> int:
        return max(3, len(self.rows.keys) + bool(self.rows.columns))
