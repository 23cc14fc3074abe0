"""PARAFAC: the problem, the plan, the search, the solver, the model and its core consistency."""
