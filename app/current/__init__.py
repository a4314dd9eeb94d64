"""Every live model's present answer, as the engine last stored it: `GET /v1/current`, and the models' metrics."""
