"""Finding images by an ANP, a phrase or an example."""
