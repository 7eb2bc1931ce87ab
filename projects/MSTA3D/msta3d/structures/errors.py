"""Bad input, and the messages that tell of it."""

from collections.abc import Iterable


class InputError(ValueError):
    """Something that the user gave is unusable. The message is one line: what, and why."""


class Notice(UserWarning):
    """Says what was taken for granted about an input. Nothing is wrong with it."""


def printable(text: str) -> str:
    """Replace the characters that a terminal would act on, or could not show."""
    return "".join(c if c.isprintable() else "?" for c in text)


def one_line(error: BaseException) -> str:
    """Return the first line of an error, fit for a terminal."""
    text = str(error).strip().partition("\n")[0][:1000]
    if not isinstance(error, InputError | OSError):
        text = f"{type(error).__name__} {text}".strip()
    return printable(text)


def some(values: Iterable[object], limit: int = 8) -> str:
    """List values for a message, counting those past `limit`."""
    names = [str(value) for value in values]
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return (", ".join(names[:limit]) or "none") + more
