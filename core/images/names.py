"""Image files' names: made safe to write, and recognised when another table spells them differently."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath


def png_names(originals: Iterable[str], folders: Iterable[str]) -> list[str]:
    """Names for PNG files, each in its folder: none leads out of it, and no two are the same."""
    names: dict[str, str] = {}
    for row, (folder, name) in enumerate(zip(folders, originals, strict=True)):
        parts = [part for part in name.split("/") if part.strip(".") and ":" not in part] or ["image"]
        path = PurePosixPath(*([] if parts[0] == folder and parts[1:] else [folder]), *parts).with_suffix(".png")
        while str(path).casefold() in names:
            path = path.with_stem(f"{path.stem}-{row}")
        names[str(path).casefold()] = str(path)
    return list(names.values())


def find_names(wanted: Iterable[str], names: Iterable[str]) -> list[list[int]]:
    """For each wanted path, the positions of the `names` that it may stand for.

    An equal name wins. Failing that, one path may lack the other's leading folders, or be its export as PNG.
    """
    paths = list(map(PurePosixPath, names))
    being, ending_in = defaultdict(list), defaultdict(list)
    for position, path in enumerate(paths):
        tails = _tails(path)
        being[tails[0]].append(position)
        for tail in tails:
            ending_in[tail].append(position)
    found = []
    for path in map(PurePosixPath, wanted):
        whole, *shorter = _tails(path)
        close = [*ending_in[whole], *(position for tail in shorter for position in being[tail])]
        close = [position for position in close if path.suffix in (paths[position].suffix, ".png")]
        found.append([position for position in close if paths[position] == path] or close)
    return found


def _tails(path: PurePosixPath) -> list[tuple[str, ...]]:
    """`a/b/c.jpg` as `a/b/c`, `b/c` and `c`."""
    parts = (*path.parent.parts, path.stem)
    return [parts[start:] for start in range(len(parts))]
