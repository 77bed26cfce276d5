"""Text processing that is independent of routing: embeddings, classifiers and lexicons."""
