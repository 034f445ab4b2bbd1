"""Short names for the files that an audit was given."""

import re
from collections.abc import Iterable

_HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+")


def short_names(paths: Iterable[str]) -> dict[str, str]:
    """Each path's shortest ending that tells it from the others. A name on the hub is short already.

    >>> list(short_names(["/tmp/a/old/model.onnx", "/tmp/a/new/model.onnx", "/tmp/b.pt2", "google/vit"]).values())
    ['old/model.onnx', 'new/model.onnx', 'b.pt2', 'google/vit']
    """
    parts = {path: re.split(r"[/\\]", path.rstrip("/\\")) for path in paths}

    def shorten(path: str) -> str:
        own, others = parts[path], [other for name, other in parts.items() if name != path]
        telling = (count for count in range(1, len(own)) if all(other[-count:] != own[-count:] for other in others))
        count = next(telling, None)
        return path if count is None or _HUB_NAME.fullmatch(path) else "/".join(own[-count:])

    return {path: shorten(path) for path in parts}
