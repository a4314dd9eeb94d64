"""Alerts on models, the events that they raise and clear, and the channels that are told."""
