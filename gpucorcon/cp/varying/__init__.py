"""PARAFAC2: one mode's loadings, the *profiles*, vary between runs, but not their cross products.

Run k is Σ_r a_kr b_kr ∘ c_r, for scores a, profiles b and spectra c. Its profiles are the rows of
``shapes @ basis_k``, where all runs share the square matrix of shapes and each has an orthonormal
basis (Kiers, ten Berge & Bro 1999). A profile times its score is an *elution*.
"""
