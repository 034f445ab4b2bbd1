"""One file for each forecaster."""
