"""Docstrings that end with the keywords in the library's table of options."""

from collections.abc import Callable, Mapping
from inspect import cleandoc
from typing import TypeVar

T = TypeVar("T")


def with_keywords(paragraphs: Mapping[str, str]) -> Callable[[T], T]:
    def document(function: T) -> T:
        function.__doc__ = f"{cleandoc(function.__doc__ or '')}\n\n{''.join(paragraphs.values())}"
        return function

    return document
