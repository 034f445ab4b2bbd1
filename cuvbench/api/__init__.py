"""One module for each public function. They join the harness to the reports."""
