"""A drawing that shows in a notebook and can be saved."""

import os
from pathlib import Path

from . import _core


def printable(text: str) -> str:
    """Escape control codes, so that names from the data cannot send them to a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


class Picture:
    """A drawing from `plot`. Its `caption` says what was chosen or left out."""

    def __init__(self, picture: _core.Picture) -> None:
        self._picture = picture
        self.svg, self.caption = picture.svg(), picture.caption()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the picture as SVG or PNG, by the file's extension."""
        ending = Path(path).suffix.lower()
        if ending not in (".svg", ".png"):
            raise ValueError(f"a picture's name ends in .svg or .png, and {path} does not")
        self._picture.save(path, ending == ".png")

    def __repr__(self) -> str:
        return f"<Picture: {printable(self.caption)}>"

    def _repr_svg_(self) -> str:
        return self.svg
