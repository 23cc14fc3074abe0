"""The record of a fluorescence correction. It took each sample's own blank and absorbance."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..labels import Step


@dataclass(frozen=True, eq=False)
class Correction(Step):
    """Which corrections were made. A model cannot repeat them, so it asks for them."""

    name = "correct"

    blank: bool
    inner_filter: bool
    raman: bool
    dilution: bool

    def describe(self) -> str:
        done = {
            "corrected the inner filter effect by absorbance": self.inner_filter,
            "subtracted blanks": self.blank,
            "converted to Raman units": self.raman,
            "corrected for dilution": self.dilution,
        }
        return ", ".join(words for words, was in done.items() if was)

    def same(self, other: Correction, samples: int) -> bool:
        """New samples may be undiluted, so dilution alone need not match."""
        return super().same(replace(other, dilution=self.dilution), samples)

    @property
    def remedy(self) -> str:
        needed = {
            "blank= (--blank)": self.blank,
            "absorbance= (--absorbance)": self.inner_filter,
            "raman=False (--raman-area none)": self.blank and not self.raman,
            "raman= (--raman-area)": self.raman and not self.blank,
        }
        given = " and ".join(option for option, need in needed.items() if need)
        if not given:
            return "correct the raw samples with dilution= (--dilution) alone, which may be 1"
        return f"correct the raw samples with {given}, and with nothing else but their dilution"
