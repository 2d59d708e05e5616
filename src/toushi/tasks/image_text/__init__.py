"""Pictures with captions or questions in, a model that writes about them out."""
