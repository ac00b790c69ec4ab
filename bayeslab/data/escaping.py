"""Labels on their way into a CSV file."""

from bayeslab.data.numerals import parse_number


def csv_safe(text: str) -> str:
    """Keep a spreadsheet from running `text` as a formula.

    >>> csv_safe("=1+1"), csv_safe("-1")
    ("'=1+1", '-1')
    """
    is_formula = text.startswith(("\t", "\r")) or text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if is_formula and parse_number(text) is None else text
