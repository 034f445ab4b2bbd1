"""Faces in photographs: found, cut out upright at one scale, and pasted back. Every command shares this code."""
