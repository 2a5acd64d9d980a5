"""False passes and power of the interval for boxes. Seeded. Name parts to run only those.

Test sets are drawn from a population of 10,000 images. At the limit, the allowance is the population's own drop.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from harness import report

from pytest_evalcontract.tasks.registry import built_ins

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.boxes import Population, Scenes, read_rows

IMAGES, CLUSTER = 10_000, 7
TRIALS = 1000
BLIND, GHOSTS = "blind in 2% of images", "false boxes in 2% of images"
MOST = 0.065
ALLOWANCES = (0.01, 0.02, 0.05, 0.1)
AP, AP50, AR = (
    built_ins()[name].make(kwargs) for name, kwargs in (("coco_ap", {}), ("coco_ap", {"iou": 0.5}), ("coco_ar", {}))
)


def arms_of(scenes, *names):
    """The baseline, an equally good detector, and several that are worse. `names` chooses among them."""
    rng = np.random.default_rng(1)
    chance = rng.random(IMAGES)
    of_cluster = rng.random(IMAGES)[np.arange(IMAGES) // CLUSTER]
    designs = {
        "baseline": {"seed": 1},
        "retrained": {"seed": 2},
        "looser boxes": {"seed": 2, "blur": 1.08},
        BLIND: {"seed": 1, "missed": chance[scenes.owners] < 0.02},
        "blind in crowded images": {"seed": 1, "missed": ((scenes.counts > 12) & (chance < 0.25))[scenes.owners]},
        GHOSTS: {"seed": 1, "ghosts": 8 * (chance < 0.02)},
        "false boxes in every image": {"seed": 1, "ghosts": 1},
        "worse in the rarest class": {"seed": 2, "blur": 1 + 0.5 * (scenes.categories == scenes.classes)},
        "worse in a fifth of the clusters": {"seed": 2, "blur": 1 + 0.5 * (of_cluster < 0.2)[scenes.owners]},
    }
    designs = {name: designs[name] for name in names or designs}
    with tempfile.TemporaryDirectory() as folder:
        results = (scenes.results(**keys) for keys in designs.values())
        return dict(zip(designs, read_rows(Path(folder), scenes.truth(), *results), strict=True))


def at_the_limit(name, population, images=200):
    drop = population.drop
    (rate,) = population.pass_rates(images, [drop], TRIALS)
    return report(f"{name}, {images:,} images, a drop of {drop:.4f}: {rate:.1%} pass", rate <= MOST)


def power(population):
    for images in 200, 1000, 5000:
        rates = population.pass_rates(images, [population.drop + each for each in ALLOWANCES], TRIALS // 10)
        cells = ", ".join(f"{rate:.0%} at {allowance}" for rate, allowance in zip(rates, ALLOWANCES, strict=True))
        print(f"     {images:,} images, an equally good detector passes: {cells}", flush=True)


def one_class():
    """At one `iou`, COCO's 101 points are as coarse as the noise of 2,000 images."""
    baseline, retrained, blind = arms_of(Scenes(IMAGES, 1), "baseline", "retrained", BLIND).values()
    yield at_the_limit(BLIND, Population(AP, blind, baseline))
    for images in 200, 2000:
        yield at_the_limit(f"{BLIND}, iou 0.5", Population(AP50, blind, baseline), images)
    power(Population(AP, retrained, baseline))


def five_classes():
    arms = arms_of(Scenes(IMAGES, 5))
    baseline, retrained, of_clusters = map(arms.pop, ("baseline", "retrained", "worse in a fifth of the clusters"))
    for name, ours in arms.items():
        yield at_the_limit(name, Population(AP, ours, baseline))
    looser, weights = arms["looser boxes"], np.random.default_rng(2).uniform(0.2, 3, IMAGES)
    yield at_the_limit("weights", Population(AP, replace(looser, weights=weights), replace(baseline, weights=weights)))
    yield at_the_limit("30 clusters", Population(AP, of_clusters, baseline, CLUSTER), 30 * CLUSTER)
    yield at_the_limit("coco_ar", Population(AR, looser, baseline))
    power(Population(AP, retrained, baseline))


def each_class():
    baseline, ours = arms_of(Scenes(IMAGES, 5), "baseline", "worse in the rarest class").values()
    population = Population(AP.within(["class5"]), ours, baseline, by_category=True)
    yield at_the_limit("the rarest of five, under `each: category`", population)


def eighty_classes():
    """Most classes have a few objects in 200 images, and some have none."""
    arms = arms_of(Scenes(IMAGES, 80), "baseline", "retrained", "false boxes in every image", GHOSTS)
    baseline, retrained = map(arms.pop, ("baseline", "retrained"))
    for name, ours in arms.items():
        yield at_the_limit(name, Population(AP, ours, baseline))
    power(Population(AP, retrained, baseline))


def eighty_classes_in_more_images():
    baseline, ours = arms_of(Scenes(IMAGES, 80), "baseline", "false boxes in every image").values()
    yield at_the_limit("false boxes in every image", Population(AP, ours, baseline), 1000)


PARTS = {
    part.__name__: part for part in (one_class, five_classes, each_class, eighty_classes, eighty_classes_in_more_images)
}

if __name__ == "__main__":
    results = []
    for name in sys.argv[1:] or PARTS:
        print(name)
        results += PARTS[name]()
    sys.exit(not all(results))
