"""Fleets: many models of one dataset, tuned by one request and asked by one."""
