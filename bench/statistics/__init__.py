"""Intervals, noise floors and tests: over images (gaps) and over seeds (leaderboards)."""
