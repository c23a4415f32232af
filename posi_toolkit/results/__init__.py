"""Results: frozen records of numbers and labels, with their tables and text. Refits need the data."""

from .certificate import Certificate, certify_at
from .condition import Condition
from .curve import Curve
from .deletions import Deletions
from .fit import FitResult
from .posi import PosiResult
from .region import Region
from .report import describe_flags
from .responses import ResponsesResult
from .saved import needed
from .screen import ScreenResult
from .simultaneous import SimultaneousResult
from .split import SplitResult
