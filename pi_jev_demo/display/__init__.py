"""How answers, decisions and runs look, in a notebook and as plain text.

`views` turns each into a `Card` of `blocks`, which `html` and `text` draw. `plots` needs
matplotlib, so it is imported only by name.
"""

from .blocks import Card
from .notebook import install, slider
from .palette import PALETTE
from .views import bars, table, view

__all__ = ["PALETTE", "Card", "bars", "install", "slider", "table", "view"]
