"""An audit as a reader sees it, in which a file goes by its name and not by its whole path."""

from pydantic import BaseModel

from cuvbench.core.results.audit import Audit
from cuvbench.core.results.names import short_names

_NAMING = ("name", "model", "against")


def with_short_names(audit: Audit) -> Audit:
    """A copy for a page. `audit.json` and `junit.xml` keep the names as they were typed."""
    names, sources = audit.short_names, short_names(edits.source for edits in audit.edits)

    def renamed[Record: BaseModel](record: Record) -> Record:
        own = {field: names[name] for field in _NAMING if (name := getattr(record, field, None)) in names}
        return record.model_copy(update=own)

    lists = {
        field: [renamed(one) if isinstance(one, BaseModel) else one for one in records]
        for field, records in audit
        if isinstance(records, list)
    }
    short = renamed(audit).model_copy(update=lists)
    short.flips = {(names[model], column): strips for (model, column), strips in audit.flips.items()}
    short.edits = [edits.model_copy(update={"source": sources[edits.source]}) for edits in audit.edits]
    return short
