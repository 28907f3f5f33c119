"""The one error that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches

from robustrad.wording import readable


class InputError(ValueError):
    """Unusable input. The message gives the cause and the remedy, and is shown without a traceback."""

    def __str__(self) -> str:
        return readable(super().__str__())


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the choice nearest to a misspelt word, or all choices if none is near."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(word.casefold(), by_folded, n=1)
    return f"Did you mean '{by_folded[nearest[0]]}'?" if nearest else f"Choose from: {', '.join(by_folded.values())}."
