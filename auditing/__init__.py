"""Audits of models trained elsewhere. Only `models` and `inference` import torch."""
