"""Data as users hold it: tables, columns and labels, lined up by row and coded as numbers."""

from .annotated import is_annotated
from .covariates import Coded, Coding, TableCovariates
from .digest import checksums_of, digest
from .features import Built, FeatureNames, Features, LowerTerms, column_feature
from .interactions import Interactions
from .labels import Factor, codes_among, encode_labels, read_labels
from .rows import Column, Gaps, Kept, Response, Rows, describe_missing, is_name, take
from .survival import Surv
from .table import Table, as_table, name_index, refuse_duplicates, refuse_row_numbers
from .vectors import Vector, as_numbers, finite_numbers, is_factor, kind_of, vector_of
