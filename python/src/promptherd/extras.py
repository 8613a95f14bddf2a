"""The libraries that the package works without."""

import importlib.util

_EXTRAS = {"pandas": "pandas", "PIL": "Pillow", "numpy": "numpy", "pyarrow": "pyarrow", "datasets": "datasets"}


def has(module: str) -> bool:
    return importlib.util.find_spec(module) is not None


def require(module: str) -> None:
    if not has(module):
        package = _EXTRAS[module]
        raise ImportError(f"this needs {package}, which is not installed. Run `pip install {package}`.", name=module)
