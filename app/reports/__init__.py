"""The record of a period, as a page to print or a table."""
