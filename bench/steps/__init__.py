"""The steps of a run. Each is a pure function of its fields, and writes one folder."""
