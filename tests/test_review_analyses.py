"""Correcting the analyses that find regions of their own."""

import cv2
import numpy as np
import pandas as pd
import pytest
import shapely
from served import served

import acinus
from acinus.simulate.alveoli import grow_lung
from acinus.simulate.anatomy import section, with_fibrosis, with_lesions
from acinus.simulate.render import Look, render
from acinus.simulate.study import as_tiff
from acinus.tissue.classes import Compartment

LOBE = section((1800.0, 1400.0), 1, airways=0, vessels=0)


@pytest.mark.parametrize("analysis", ["necrosis", "fibrosis"])
def test_accepting_a_region_changes_nothing_and_rejecting_it_removes_it(analysis, tmp_path):
    is_necrosis = analysis == "necrosis"
    anatomy = with_lesions(LOBE, ["necrosis"], 1, (300, 380)) if is_necrosis else with_fibrosis(LOBE, 0.2, 1)
    rgb = render(grow_lung(anatomy, 36, 1), 1.0, Look("h&e" if is_necrosis else "sirius-red"), 1)
    (tmp_path / "a.tif").write_bytes(as_tiff(rgb, 1.0))
    region = max(anatomy.of(Compartment.CONSOLIDATION, analysis), key=lambda shape: shape.area)
    x, y = region.representative_point().coords[0]

    def area_mm2():
        acinus.run_study(analysis, tmp_path / "a.tif", tmp_path / "results", workers=1)
        return pd.read_csv(tmp_path / "results/images.csv")[
            "necrosis_area_mm2" if is_necrosis else "fibrotic_area_mm2"
        ][0]

    before, areas = area_mm2(), []
    with served(tmp_path / "results") as (_, client):
        for index in range(len(client.get("api/images/1").json()["overlays"])):
            tile = client.get(f"api/images/1/overlays/{index}/3/0/0").content
            assert cv2.imdecode(np.frombuffer(tile, np.uint8), cv2.IMREAD_UNCHANGED)[..., 3].any()
        picked = client.get("api/images/1/region", params={"x": x, "y": y}).json()
        assert picked["name"].lower() == analysis
        for revision, action in enumerate(("accept", "reject")):
            edit = {"who": "A", "revision": revision, "action": action, "points": [[x, y]]}
            client.post("api/images/1/edits", json=edit).raise_for_status()
            areas.append(area_mm2())
    assert areas[0] == before
    assert before - areas[1] == pytest.approx(shapely.Polygon(picked["points"]).area / 1e6, rel=0.1)
