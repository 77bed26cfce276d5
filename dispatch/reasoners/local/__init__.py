"""The reasoner that needs no account: embeddings and n-grams under small classifiers."""
