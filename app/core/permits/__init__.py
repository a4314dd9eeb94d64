"""Permits: a figure over a period's results, and the outlook on it before the period is over."""
