"""Agreement on separate regions, such as necroses: which were found, and how their areas compare."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from acinus.agreement.ratings import Results, rater_names
from acinus.analyses.base import Row, ratio
from acinus.errors import AcinusError
from acinus.images.grid import Array
from acinus.study.samples import ImageNames
from acinus.study.sheets import SheetRow
from acinus.tissue.components import Components

LEAST_OVERLAP = 0.5
VERDICTS = ("agree", "mostly agree", "disagree", "uncertain", "missed")


def matched_regions(mask: Array, reference: Array, pixel_um2: float) -> Row:
    """A region is right if half of it lies in the reference. A true one is missed if no right one touches it."""
    found, true = (Components(own.view(np.uint8), connectivity=8) for own in (mask, reference))
    is_right = (found.count_in(reference) >= LEAST_OVERLAP * found.area) & (found.area > 0)
    both = np.nonzero(mask & reference)
    pairs = np.unique(np.c_[true.label_at(*both), found.label_at(*both)], axis=0)
    pairs = pairs[is_right[pairs[:, 1]]]
    found_area = np.bincount(pairs[:, 0], found.area[pairs[:, 1]], true.count)
    return {
        "right": int(is_right.sum()),
        "wrong": found.count - 1 - int(is_right.sum()),
        "missed": int((found_area[1:] == 0).sum()),
        "areas": (np.c_[found_area, true.area][found_area > 0] * pixel_um2).tolist(),
    }


def region_scores(right: int, wrong: int, missed: int, areas: Sequence[Sequence[float]]) -> Row:
    from scipy.stats import spearmanr

    can_correlate = len(areas) > 2 and np.ptp(areas, axis=0).all()
    return {
        "right": right,
        "wrong": wrong,
        "missed": missed,
        "region_sensitivity": ratio(right, right + missed),
        "region_ppv": ratio(right, right + wrong),
        "region_dice": ratio(2 * right, 2 * right + wrong + missed),
        "area_spearman": spearmanr(areas).statistic if can_correlate else math.nan,
    }


def pooled_detections(rows: Sequence[Row]) -> pd.DataFrame:
    """Over all images, by region and by pixel."""
    pooled = []
    for (layer, rater, reference), own in pd.DataFrame(rows).groupby(["layer", "rater", "reference"], sort=False):
        (neither, extra), (lost, both) = own["matrix"].sum()
        by_pixel = {
            "pixel_sensitivity": ratio(both, both + lost),
            "pixel_specificity": ratio(neither, neither + extra),
            "pixel_ppv": ratio(both, both + extra),
            "pixel_dice": ratio(2 * both, 2 * both + lost + extra),
        }
        by_region = region_scores(*(own[name].sum() for name in ("right", "wrong", "missed", "areas")))
        pooled.append({"layer": layer, "rater": rater, "reference": reference, **by_region, **by_pixel})
    return pd.DataFrame(pooled)


def judged_regions(paths: Sequence[Path], sheets: Sequence[list[SheetRow]], results: Results | None) -> pd.DataFrame:
    """From a pathologist's verdict on each region that Acinus found."""
    own = results.rows("regions") if results and (results.folder / "regions.csv").exists() else []
    areas = {(row["image"], row["region"]): row.value("area_um2") or 0 for row in own}
    names, rows = ImageNames(results.inputs) if results else None, []
    for rater, sheet in zip(rater_names(paths), sheets, strict=True):
        counts, pairs, seen = {"right": 0, "wrong": 0, "missed": 0}, [], set()
        for row in (row for row in sheet if row["verdict"]):
            outcome = _outcome(row)
            counts[outcome] += 1
            if outcome == "missed":
                continue
            key = ("".join(names.meant_by(row)) if names else row["image"], row["region"])
            if key in seen or not row["region"] or (results and key not in areas):
                raise row.error(
                    f"region {row['region']!r} of {row['image']} is judged twice, or is not in the results' "
                    "regions.csv."
                )
            seen.add(key)
            if outcome == "right" and results and (drawn := row.positive("rater_area_um2")):
                pairs.append((areas[key], drawn))
        if not sum(counts.values()):
            raise AcinusError(f"{sheet[0].file} has no verdicts.")
        rows.append({"reference": rater, **region_scores(**counts, areas=pairs)})
    return pd.DataFrame(rows)


def _outcome(row: SheetRow) -> str:
    """An uncertain region is right only if the same place was agreed on in a serial section."""
    verdict, serial = (row[column].casefold() for column in ("verdict", "serial_verdict"))
    for text in filter(None, (verdict, serial)):
        if text not in VERDICTS:
            raise row.error(f"{text!r} is not a verdict. Write one of: {', '.join(VERDICTS)}.")
    if verdict == "missed":
        return "missed"
    return "right" if verdict in VERDICTS[:2] or (verdict, serial) == ("uncertain", "agree") else "wrong"
