"""The one reader and writer of tables."""

from cuvbench.core.tables.files import read_table, write_table
from cuvbench.core.tables.table import Table

__all__ = ["Table", "read_table", "write_table"]
