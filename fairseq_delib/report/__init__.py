"""One HTML page on a model and a test set. `page.py` puts the parts together."""
