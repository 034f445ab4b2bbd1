"""Plots. Importing any module of this package loads matplotlib, so import them only to draw."""
