"""The kinds of truth and prediction. To add one, write a subclass of `Kind`, and list it in `KINDS`."""

from pytest_evalcontract.tables.columns import infer_type
from pytest_evalcontract.tables.dataset import Dataset
from pytest_evalcontract.tables.kind import Kind

from .agreement.choices import Choices
from .classification.labels import Labels
from .ranking.rankings import Rankings
from .raw.answers import Answers
from .raw.values import Raw
from .regression.numbers import Numbers
from .sets.label_sets import LabelSets
from .sets.tags import Tags
from .text.texts import Text

KINDS: dict[str, type[Kind]] = {
    kind.name: kind for kind in (Labels, Numbers, Answers, Choices, Text, Raw, Rankings, LabelSets, Tags)
}


def infer_kind(dataset: Dataset) -> str:
    """Labels with fractions are numbers; any others are classes."""
    column = infer_type(dataset.table, dataset.label_column())
    has_fractions = column.dtype.is_float() and not (column == column.round()).all()
    return Numbers.name if has_fractions else Labels.name
