"""The network itself: its weights, their order and their symmetries."""
