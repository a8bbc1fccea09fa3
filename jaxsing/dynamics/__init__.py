"""The motion of one student."""
