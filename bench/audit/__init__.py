"""Audits of models trained elsewhere. Only `models` and `images` import torch."""
