"""The outlooks on a model's permits."""
