"""Decoding, hashing and preprocessing of images."""
