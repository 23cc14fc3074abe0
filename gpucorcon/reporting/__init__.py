"""What every result needs to show itself: text, figures, and writing files."""
