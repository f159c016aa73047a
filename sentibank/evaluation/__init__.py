"""The DeepSentiBank paper's evaluation: annotation accuracy and retrieval, for one model or several."""
