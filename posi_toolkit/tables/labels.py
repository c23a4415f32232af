"""One column of labels: its codes, its dummies, and the signs that it was misread."""

import re
import unicodedata
from collections.abc import Hashable
from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np
import pandas as pd

from ..arrays import Floats, Integers
from ..errors import InputError, listed
from .vectors import Vector, why_text

_NUMERAL = re.compile(
    r"\s*[-+<>\u2212(]?[$€£]?\s*[.,]?\d([\d.,]|[\s'\u2019]\d{3})*([eE][-+]?\d+)?\s*[%$€£)]?\s*"
)
# These are matched after `_folded`. "none" and "unknown" are left alone, as they are often real levels.
_MISSING_CODE = re.compile(
    r"\??|-+|-9+|n/?a|nan|nat|null|<na>|\\n|#n/a|#(div/0|name|null|num|ref|value|spill)[!?]"
)
_FEW_NUMERALS = 10
# Spaces between digits stay, as in the school and class "1 11".
_INVISIBLE = re.compile(r"(?<!\d)\s|\s(?!\d)|[\x00-\x08\u00ad\u200b-\u200f\u2060\ufeff]")


def read_labels(values: Vector, name: Hashable) -> tuple[Integers, pd.Index]:
    """`encode_labels`, for labels that may hold a slip. A categorical says that its text is meant."""
    codes, levels = encode_labels(values, name)
    if levels.dtype.kind != "O":
        return codes, levels
    labels, declared = levels.tolist(), isinstance(values, pd.Categorical)
    texts = [label for label in labels if isinstance(label, str)]
    numbers = [label for label in labels if isinstance(label, Real)] if len(texts) < len(labels) else []
    if texts and numbers and not (declared and _few_numbers_among_labels(values, labels, len(numbers))):
        raise InputError(
            f"{name!r} mixes numbers ({listed(numbers, 3)}) with text ({listed(texts, 3)}). Convert it with "
            "pd.to_numeric(..., errors='coerce') or, if all are labels, .astype(str).astype('category')."
        )
    if declared:
        return codes, levels
    meant = "If it is meant, convert the column with .astype('category')."
    spellings: dict[str, str] = {}
    for text in texts:
        folded = _folded(text)
        if _MISSING_CODE.fullmatch(folded) and not (text == "-" and "+" in texts):
            raise InputError(
                f"{name!r} holds {text!r}, which looks like a missing value. Replace it with NaN, or read "
                f"the file with na_values=[{text!r}]. {meant}"
            )
        if spellings.setdefault(folded, text) != text:
            alike = [other for other in texts if _folded(other) == folded]
            raise InputError(
                f"{name!r} holds {', '.join(map(ascii, alike[:6]))}, which differ only in case, spaces, "
                f"a last full stop or Unicode form. Recode them to one spelling. {meant}"
            )
    return codes, levels


def _few_numbers_among_labels(values: pd.Categorical, labels: list[Hashable], count: int) -> bool:
    """Stata and SPSS give a categorical for a measurement too, if one of its values has a label."""
    texts = list(map(str, labels))
    measurement = _mostly_numerals(texts) and (values.ordered or count > _FEW_NUMERALS)
    return not measurement and len(set(texts)) == len(texts)


def _folded(text: str) -> str:
    if text.isascii() and text.isalnum():  # as most identifiers are
        return text.lower()
    return _INVISIBLE.sub("", unicodedata.normalize("NFKC", text)).casefold().rstrip(".")


def _mostly_numerals(texts: list[str]) -> bool:
    """Whether labels look like a measurement. Stages such as "1", "2", "3a" do not."""
    numerals = sum(bool(_NUMERAL.fullmatch(text)) for text in texts)
    graded = sum(text[:1].isdigit() for text in texts if not _NUMERAL.fullmatch(text))
    return numerals > (max(_FEW_NUMERALS, 0.8 * len(texts)) if graded else len(texts) / 2)


def _refuse_numbers_as_text(levels: pd.Index, name: Hashable) -> None:
    texts = list(map(str, levels[:: len(levels) // 1000 + 1]))
    if _mostly_numerals(texts):
        raise InputError(
            f"{name!r} holds numbers as text{why_text(levels)} Convert it with pd.to_numeric, or with "
            ".astype('category') if it is a factor."
        )


def encode_labels(values: Vector, name: Hashable, sort: bool = True) -> tuple[Integers, pd.Index]:
    """Codes, -1 where missing, and the levels in use: sorted, or in a categorical's own order."""
    try:
        codes, levels = pd.factorize(values, sort=sort)
    except TypeError as error:
        raise InputError(
            f"{name!r} holds values that cannot be labels ({error}). Convert it to text."
        ) from error
    # An Index cannot hold float16.
    values = np.asarray(levels, float if levels.dtype.kind == "f" else None)
    return codes, pd.Index(values, tupleize_cols=False)


def codes_among(levels: pd.Index, values: Vector, name: Hashable) -> Integers:
    """The codes of new values, -1 where missing. A level that is not among `levels` is refused."""
    codes, labels = encode_labels(values, name)
    position = {level: code for code, level in enumerate(levels.tolist())}
    try:
        return np.array([*(position[label] for label in labels.tolist()), -1])[codes]
    except KeyError as error:
        raise InputError(
            f"{name!r} holds the level {error.args[0]!r}, which is not among the model's levels "
            f"({listed(levels)}). Recode it or leave its rows out."
        ) from None


@dataclass(frozen=True, eq=False)
class Factor:
    """Treatment coding: a dummy for each level from `first` on."""

    name: Hashable
    levels: pd.Index
    first: int

    @classmethod
    def of(
        cls, values: Vector, name: Hashable, all_levels: bool = False, tallied: bool = False
    ) -> tuple[Self, Integers]:
        """The coding of a covariate, and its codes. A lone level gets zeros, for the fit to flag."""
        codes, levels = read_labels(values, name)
        if not isinstance(values, pd.Categorical):
            _refuse_numbers_as_text(levels, name)
        rows = np.count_nonzero(codes >= 0)
        nearly_unique = not isinstance(values, pd.Categorical) and len(levels) > max(20, 0.9 * rows)
        if (len(levels) == rows > 2 or nearly_unique) and not tallied:
            raise InputError(
                f"{name!r} has {len(levels):,} levels in {rows:,} rows, so it looks like an ID and not a "
                "covariate. Leave it out, or make it the table's index."
            )
        return cls(name, levels, int(not all_levels)), codes

    @property
    def width(self) -> int:
        return max(len(self.levels) - self.first, 1)

    @property
    def names(self) -> tuple[str, ...]:
        marker = "T." if self.first else ""
        names = tuple(f"{self.name}[{marker}{level}]" for level in self.levels[self.first :])
        return names or (str(self.name),)

    def fill(self, out: Floats, codes: Integers) -> None:
        """Write the dummies, shaped (width, rows), with NaN where the level is missing."""
        np.equal(np.arange(self.first, self.first + self.width)[:, None], codes, out=out)
        out[:, codes < 0] = np.nan
