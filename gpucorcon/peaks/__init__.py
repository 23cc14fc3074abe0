"""A whole chromatogram: its intervals, their compounds, and the tables and report of them."""
