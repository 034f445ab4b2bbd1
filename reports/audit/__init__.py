"""What an audit's page and terminal output say, as blocks of `reports.document`."""
