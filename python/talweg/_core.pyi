"""The extension module. It is private: the modules beside it carry the types."""

from typing import Any

class InputError(ValueError): ...

def __getattr__(name: str) -> Any: ...
