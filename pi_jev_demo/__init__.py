"""Pi acts, Jev judges, plain code decides.

`__init__.pyi` lists the public names. Each loads on first use, so that everyday Pi starts quickly.
"""

import lazy_loader

__version__ = "0.2.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
