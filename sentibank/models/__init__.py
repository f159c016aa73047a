"""Backbones, heads and the folders that store them."""
