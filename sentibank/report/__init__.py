"""A lake as one HTML page that works offline."""
