"""How long `changes/index.html` takes to open and to narrow 100,000 rows, in Chromium."""

import shutil
import subprocess
import sys
import time

import numpy as np
import polars as pl
from harness import ENV, OURS, folder, report
from playwright.sync_api import sync_playwright

ROWS, WORSE, MOST_SECONDS = 240_000, 120_000, 2
TASK = """
metric: {id: accuracy}
data: {path: data.parquet, id: id, label: label}
evaluation: {constraints: [{component: accuracy, op: ">=", threshold: baseline}]}
candidates: {main: {predictions: main.parquet}, pr: {predictions: pr.parquet}}
baseline: main
"""
PAINTED = "() => new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def write_tables(place):
    rng, ids = np.random.default_rng(0), [f"ticket-{row:06}" for row in range(ROWS)]
    names, label = np.array([f"topic {number}" for number in range(40)]), rng.integers(40, size=ROWS)
    columns = {
        "language": rng.choice(["english", "tamil", "welsh"], ROWS),
        "length": rng.integers(2000, size=ROWS),
        "text": [f"My order {number} has not come, and nobody answers my letters." for number in range(ROWS)],
    }
    pl.DataFrame({"id": ids, "label": names[label], **columns}).write_parquet(place / "data.parquet")
    for name, predicted in ("main", label), ("pr", (label + (np.arange(ROWS) < WORSE)) % 40):
        pl.DataFrame({"id": ids, "prediction": names[predicted]}).write_parquet(place / f"{name}.parquet")


def seconds(page, action):
    start = time.perf_counter()
    action()
    page.evaluate(PAINTED)
    return time.perf_counter() - start


def holds_at(browser, path, width):
    page = browser.new_page(viewport={"width": width, "height": 844})
    opening = seconds(page, lambda: page.goto(path.as_uri()))
    is_whole = page.inner_text(".status") == "Rows 1 to 25 of 100,000" and "20,000" in page.inner_text(".left-out")
    narrowing = [
        seconds(page, lambda: page.select_option("[name=slice]", index=1)),
        seconds(page, lambda: page.select_option("[name=class]", index=1)),
        seconds(page, lambda: page.fill("[name=id]", "ticket-0999")),
    ]
    page.close()
    line = f"{width} px: it opens in {opening:.2f} s, and narrows in at most {max(narrowing):.2f} s"
    return report(line, is_whole and opening + max(narrowing) <= MOST_SECONDS)


def main():
    with folder(task_yaml=TASK) as place, sync_playwright() as driver:
        write_tables(place)
        subprocess.run(OURS, cwd=place, env=ENV, capture_output=True)
        path = place / "evalcontract-report/changes/index.html"
        print(f"     {WORSE:,} rows got worse, and the page has {path.stat().st_size / 1e6:.1f} MB")
        browser = driver.chromium.launch(executable_path=shutil.which("chromium") or shutil.which("chromium-browser"))
        held = [holds_at(browser, path, width) for width in (1280, 390)]
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
