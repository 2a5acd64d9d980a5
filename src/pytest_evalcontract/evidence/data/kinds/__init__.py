"""The kinds of truth and prediction. To add one, write a subclass of `Kind`, and list it in `KINDS`."""

from pytest_evalcontract.evidence.data.columns import infer_type
from pytest_evalcontract.evidence.data.dataset import Dataset

from .answers import Answers
from .choices import Choices
from .kind import Kind
from .label_sets import LabelSets
from .labels import Labels
from .numbers import Numbers
from .rankings import Rankings
from .raw import Raw
from .tags import Tags
from .text import Text

KINDS: dict[str, type[Kind]] = {
    kind.name: kind for kind in (Labels, Numbers, Answers, Choices, Text, Raw, Rankings, LabelSets, Tags)
}


def infer_kind(dataset: Dataset) -> str:
    """Labels with fractions are numbers; any others are classes."""
    column = infer_type(dataset.table, dataset.label_column())
    has_fractions = column.dtype.is_float() and not (column == column.round()).all()
    return Numbers.name if has_fractions else Labels.name
