"""The objects in each image, as boxes or outlines."""

from dataclasses import replace

from pytest_evalcontract.tables.columns import object_array
from pytest_evalcontract.tables.rows import Rows
from pytest_evalcontract.tasks.task import Recogniser, Task

from .answers import Detections
from .images import Images
from .metrics import coco_ap, coco_ar
from .truth import CocoTable


def _nothing_found(rows: Rows) -> Rows:
    return replace(rows, predicted=object_array(Detections.none() for _ in range(len(rows))))


TASK = Task(
    Images,
    (coco_ap, coco_ar),
    recogniser=Recogniser("detection", coco_ap, lambda data, _: isinstance(data.table, CocoTable), _nothing_found),
)
