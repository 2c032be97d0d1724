"""How answers, decisions and runs look, in a notebook and as plain text.

`views.py` turns each into a `Card`, which `card.py` draws. `display(value)` shows one at once.
"""

import sys
from types import ModuleType

from .plots import strips
from .views import bars, show, slider, table

__all__ = ["bars", "slider", "strips", "table"]


class _Callable(ModuleType):
    """In a notebook, importing this package hides IPython's `display`, so it does that job too."""

    __call__ = staticmethod(show)


sys.modules[__name__].__class__ = _Callable
