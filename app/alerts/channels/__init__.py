"""Where events are sent, and how they get there."""
