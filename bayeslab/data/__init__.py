"""Files and frames to typed, encoded chunks.

A `Source` reads batches of raw cells, and its `chunks` gives them their meaning. Importing this
package imports NumPy alone: the library that a format needs is loaded when that format is read.
"""

from bayeslab.data.chunk import (
    FLAG_SPELLINGS,
    MISSING,
    Chunk,
    Labels,
    Request,
    Words,
    recoding,
    unite,
)
from bayeslab.data.escaping import csv_safe
from bayeslab.data.fingerprints import Fingerprint, new_fingerprints
from bayeslab.data.frames import DaskSource
from bayeslab.data.labels import near_duplicates
from bayeslab.data.memory import Matrix
from bayeslab.data.merging import concatenate
from bayeslab.data.opening import matching_files, open_source
from bayeslab.data.profiling import Profile, are_varied_numbers, profile
from bayeslab.data.source import Source
from bayeslab.data.text import DEFAULT_ENCODING, is_known_encoding, text_lines

__all__ = [
    "DEFAULT_ENCODING",
    "FLAG_SPELLINGS",
    "MISSING",
    "Chunk",
    "DaskSource",
    "Fingerprint",
    "Labels",
    "Matrix",
    "Profile",
    "Request",
    "Source",
    "Words",
    "are_varied_numbers",
    "concatenate",
    "csv_safe",
    "is_known_encoding",
    "matching_files",
    "near_duplicates",
    "new_fingerprints",
    "open_source",
    "profile",
    "recoding",
    "text_lines",
    "unite",
]
