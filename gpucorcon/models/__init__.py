"""A fitted PARAFAC model: its record, the gate to data, its measures, figures and files."""
