"""`audit.html`: one printable page for anyone, then the evidence."""

from pathlib import Path

from cuvbench.core.audit import METRICS, OVERALL, Audit
from cuvbench.reports.audit import wording
from cuvbench.reports.pages import write_page


def write_audit_page(audit: Audit, path: Path) -> Path:
    plots = []
    if audit.curves:
        from cuvbench.reports.audit.curves import draw_curves  # matplotlib takes longer to load than most audits take

        plots = draw_curves(audit.curves)
    return write_page(path, "audit/page.html", audit=audit, plots=plots, say=wording, titles=METRICS, overall=OVERALL)
