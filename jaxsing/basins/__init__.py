"""The motion of many students."""
