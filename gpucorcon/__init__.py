"""How many PARAFAC components does my tensor have?"""

__version__ = "0.1.0"
