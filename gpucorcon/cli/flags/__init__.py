"""The groups of options that several commands share."""

import argparse
from collections.abc import Callable

AddOption = Callable[..., argparse.Action]
