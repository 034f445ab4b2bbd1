"""The pictures that results carry."""

from pathlib import Path

from pydantic import BaseModel


class Strip(BaseModel):
    """Images of one size side by side, as one PNG, with a caption for each."""

    title: str
    png: bytes
    captions: list[str]

    def save(self, folder: Path, name: str) -> "StoredStrip":
        (folder / "pictures").mkdir(exist_ok=True)
        (folder / "pictures" / f"{name}.png").write_bytes(self.png)
        return StoredStrip(title=self.title, file=f"pictures/{name}.png", captions=self.captions)


Points = list[tuple[float, float]]


class ForecastPaths(BaseModel):
    """One person in a scene: where they had walked, where they went, and where a forecaster saw them going."""

    scene: str
    observed: Points
    future: Points
    samples: list[Points]


class StoredStrip(BaseModel):
    """A strip whose PNG is a file."""

    title: str
    file: str
    """Relative to the folder of the run or the generator."""
    captions: list[str]

    def load(self, folder: Path = Path(), title: str | None = None) -> Strip:
        png = (folder / self.file).read_bytes()
        return Strip(title=self.title if title is None else title, png=png, captions=self.captions)
