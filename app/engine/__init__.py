"""What runs with nobody asking: connectors, the evaluation of models and their alerts, delivery, and maintenance."""
