"""Fonts for names in scripts that matplotlib's own font lacks."""

from contextlib import suppress
from functools import cache

from matplotlib.artist import Artist
from matplotlib.font_manager import findfont, fontManager, get_font
from matplotlib.text import Text


def add_fallback_fonts(artist: Artist) -> None:
    """Let each text borrow, from any installed font, the characters that it would show as boxes."""
    for text in artist.findobj(Text):
        if rare := {ord(letter) for letter in text.get_text() if not letter.isascii()}:
            own = get_font(findfont(text.get_fontproperties()))
            if missing := frozenset(code for code in rare if not own.get_char_index(code)):
                text.set_fontfamily([*text.get_fontfamily(), *_families_with(missing)])


@cache
def _families_with(codes: frozenset[int]) -> list[str]:
    families = []
    for entry in sorted(fontManager.ttflist, key=lambda entry: entry.name):
        # The last-resort font claims every character, and draws the boxes.
        if codes and (entry.style, entry.weight) == ("normal", 400) and "Resort" not in entry.name:
            with suppress(OSError, RuntimeError):  # the list of fonts may be stale
                if found := set(filter(get_font(entry.fname).get_char_index, codes)):
                    families.append(entry.name)
                    codes -= found
    return families
