"""How far observed values are from what was predicted before they were known."""
