"""Files and frames to typed, encoded chunks.

A `Source` reads batches of raw cells, and its `chunks` gives them their meaning. Importing this
package imports NumPy alone: the library that a format needs is loaded when that format is read.
"""

from bayeslab.data.chunk import FLAG_SPELLINGS, MISSING, Chunk, Labels, Request, Words
from bayeslab.data.escaping import csv_safe
from bayeslab.data.memory import Matrix
from bayeslab.data.merging import concatenate
from bayeslab.data.opening import delayed_partitions, open_source
from bayeslab.data.profiling import Profile, profile
from bayeslab.data.source import Fingerprint, Source
from bayeslab.data.words import tokenize

__all__ = [
    "FLAG_SPELLINGS",
    "MISSING",
    "Chunk",
    "Fingerprint",
    "Labels",
    "Matrix",
    "Profile",
    "Request",
    "Source",
    "Words",
    "concatenate",
    "csv_safe",
    "delayed_partitions",
    "open_source",
    "profile",
    "tokenize",
]
