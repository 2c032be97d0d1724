"""How answers, decisions and runs look, in a notebook and as plain text.

`views` turns each into a `Card` of `blocks`, which `html` and `text` draw. `plots` needs
matplotlib, so it is imported only on use.
"""

import sys
from typing import TYPE_CHECKING

from .. import lazy

if TYPE_CHECKING:
    from .card import Card as Card
    from .notebook import slider as slider
    from .palette import PALETTE as PALETTE
    from .plots import strips as strips
    from .views import bars as bars
    from .views import table as table
    from .views import view as view

__getattr__, __all__ = lazy.exports(
    __name__,
    {
        "card": ["Card"],
        "notebook": ["slider"],
        "palette": ["PALETTE"],
        "plots": ["strips"],
        "views": ["bars", "table", "view"],
    },
)


def install() -> None:
    """Have IPython draw answers, decisions and runs. Outside IPython, load nothing."""
    if "IPython" in sys.modules and (shell := sys.modules["IPython"].get_ipython()):
        from .notebook import draw_values

        draw_values(shell)
