"""What was measured, as plain data: the harness fills these types in, and the reports draw them."""
