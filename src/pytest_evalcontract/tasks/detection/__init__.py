"""The objects in each image, as boxes or outlines."""

from pytest_evalcontract.tasks.task import Task

from .images import Images
from .metrics import coco_ap, coco_ar

TASK = Task(Images, (coco_ap, coco_ar))
