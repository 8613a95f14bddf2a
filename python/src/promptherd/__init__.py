"""Runs prompts on a shared GPU cluster.

    campaign = promptherd.connect().submit(df, model="stabilityai/sdxl-turbo", steps=4, guidance=0)
    campaign.wait().to_pandas()

`promptherd.engine` turns a function into an engine.
"""

import importlib
from typing import TYPE_CHECKING

from .errors import Blocked, Conflict, NotFound, ProgramNotFound, PromptherdError, Refused, Unavailable, WaitTimeout

__version__ = "0.1.0"
__all__ = [
    "Blocked",
    "Campaign",
    "Client",
    "Comparison",
    "Conflict",
    "NotFound",
    "Pair",
    "Preview",
    "ProgramNotFound",
    "PromptherdError",
    "Refused",
    "Result",
    "Table",
    "Unavailable",
    "WaitTimeout",
    "compare",
    "connect",
]

if TYPE_CHECKING:
    from .campaign import Campaign
    from .client import Client, compare, connect
    from .comparison import Comparison, Pair
    from .preview import Preview
    from .results import Result
    from .tables import Table
else:
    # These load on first use, so that `promptherd.engine` imports where httpx is not installed.
    _MODULES = {
        "Campaign": "campaign",
        "Client": "client",
        "compare": "client",
        "connect": "client",
        "Comparison": "comparison",
        "Pair": "comparison",
        "Preview": "preview",
        "Result": "results",
        "Table": "tables",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f".{_MODULES[name]}", __name__), name)

    def __dir__() -> list[str]:
        return __all__
