"""PARAFAC, Tucker, compression and core consistency, each on a whole batch at once."""
