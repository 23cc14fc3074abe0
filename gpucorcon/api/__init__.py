"""The public calls. Input is checked here, once, and trusted below."""
