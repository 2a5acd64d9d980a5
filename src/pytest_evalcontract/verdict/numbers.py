"""Numbers as exact decimals, and as text with enough digits to show why."""

import math
import sys
from decimal import Decimal
from fractions import Fraction

_LARGEST = Fraction(sys.float_info.max)


def as_fraction(number: float | Fraction) -> Fraction:
    """The number that its decimal text means: 0.1 is 1/10."""
    return Fraction(number) if isinstance(number, Fraction | int) else Fraction(repr(float(number)))


def nearest_float(number: Fraction) -> float:
    return float(min(max(number, -_LARGEST), _LARGEST))


def finite_or_none(number: float) -> float | None:
    return float(number) if math.isfinite(number) else None


def format_number(number: float | None, *rivals: float) -> str:
    """Six digits, or as many more as tell it from each rival."""
    if number is None:
        return "null"
    if not math.isfinite(number):
        return str(number)
    if number == int(number) and abs(number) < 1e15:
        return f"{int(number):,}"
    for digits in range(6, 17):
        text = f"{number:.{digits}g}"
        if all(rival == number or text != f"{rival:.{digits}g}" for rival in rivals):
            break
    else:
        text = repr(number)
    return f"{Decimal(text):,f}" if 1e-7 <= abs(number) < 1e15 else text


def format_signed(number: float) -> str:
    return ("+" if number > 0 else "") + format_number(float(f"{number:.4g}"))


def format_block(headline: str, *rows: tuple[str, str]) -> str:
    """A headline with labelled lines under it: the shape of every failure message."""
    return "\n".join([headline, *(f"  {label:<10} {text}" for label, text in rows)])
