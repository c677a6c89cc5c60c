"""What goes wrong, and how we say it."""

import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

# Control codes and direction overrides would act on a terminal; surrogates cannot be printed at all.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class MingshiError(Exception):
    """A mistake that the user can mend. The message gives the place, the cause and the remedy."""


class DataError(MingshiError):
    """A file or a document cannot be used as it is."""


class ModelError(MingshiError):
    """A model file is missing, damaged or too new."""


class SettingError(MingshiError):
    """A recipe, setting or option is unknown or out of range."""


class MingshiWarning(UserWarning):
    """Something was repaired or left out. The message gives a count and the first place."""


def warn(message: str) -> None:
    warnings.warn(message, MingshiWarning, stacklevel=2)


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey instead of showing."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def quote(text: str, limit: int = 40) -> str:
    """A user's string, shortened to fit in a one-line message."""
    shown = text if len(text) <= limit else text[:limit] + "…"
    return '"' + printable(shown).replace("\n", "\\n") + '"'


def suggest(name: str, known: Iterable[str]) -> str:
    """The remedy for an unknown name: the nearest known one, or else all of them."""
    choices = sorted(known)
    nearest = get_close_matches(name.lower(), choices, n=1)
    return f'Did you mean "{nearest[0]}"?' if nearest else f"The choices are {', '.join(choices)}."


@contextmanager
def located(place: Callable[[], str]) -> Iterator[None]:
    """Put a place in front of any DataError's message. It is asked for only then, so this can wrap a loop."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{place()}: {error}") from error


def describe(error: OSError, action: str, path: str | os.PathLike[str]) -> str:
    return f"{path}: cannot be {action}: {error.strerror or error}."


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around imports: turn a missing optional package into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MingshiError(
            f"this needs {error.name}, which comes with mingshi's {extra} extra. "
            f'In your clone of mingshi, run: pip install ".[{extra}]"'
        ) from error
