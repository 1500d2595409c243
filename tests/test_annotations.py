import json
import math
import re
import zipfile
from contextlib import suppress

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi
from slides import write_scn, write_vms

import acinus
from acinus import AcinusError
from acinus.images.annotations.matching import match_files
from acinus.images.annotations.reading import READERS, read_annotations
from acinus.images.opening import open_source
from acinus.images.source import ArraySource, Scale


def corners(left, top, right, bottom):
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def layers(name, regions, vertex="Vertex", stated=""):
    """`regions` are (type, whether negative, points)."""
    body = "".join(
        f'<Region Type="{kind}" NegativeROA="{int(negative)}"><Vertices>'
        + "".join(f'<{vertex} X="{x}" Y="{y}"/>' for x, y in points)
        + "</Vertices></Region>"
        for kind, negative, points in regions
    )
    return f'<Annotations {stated}><Annotation Name="{name}"><Regions>{body}</Regions></Annotation></Annotations>'


def ndpa(name, points_nm, closed=1):
    points = "".join(f"<point><x>{x}</x><y>{y}</y></point>" for x, y in points_nm)
    return (
        f'<annotations><ndpviewstate><title>{name}</title><x>5</x><y>5</y><annotation type="freehand">'
        f"<closed>{closed}</closed><pointlist>{points}</pointlist></annotation></ndpviewstate></annotations>"
    )


def geojson(name, *rings):
    geometry = {"type": "Polygon", "coordinates": [[*ring, ring[0]] for ring in rings]}
    return json.dumps({"type": "Feature", "properties": {"classification": name}, "geometry": geometry})


def composite(name, path):
    return ImagejRoi(roitype=ROI_TYPE.RECT, name=name, multi_coordinates=np.float32(path), shape_roi_size=len(path))


def java_path(*rings):
    return [n for ring in rings for n in (0, *ring[0], *(n for point in ring[1:] for n in (1, *point)), 4)]


def written(path, content):
    if isinstance(content, list):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("__MACOSX/._0.roi", "Finder's notes")
            for number, roi in enumerate(content):
                archive.writestr(f"{number}.roi", roi.tobytes())
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content.tobytes())
    return path


def hamamatsu():
    source = ArraySource(np.zeros((9, 9), np.uint8))
    source.scale, source.slide_centre = Scale(0.5, 0.5, "test"), (0, 0)
    return source


def with_hole(outer, hole):
    return {
        "a.geojson": geojson("airway", outer, hole),
        "a.xml": layers("Airway", [("0", True, hole), ("0", False, outer)]),
        "a.annotations": layers(" AIRWAY ", [("Polygon", False, outer), ("Polygon", True, hole)], "V"),
        "a.Airway.roi": composite("a.Airway", java_path(hole, outer)),
        "a.zip": [composite("Airway-1", java_path(outer, hole))],
    }


@given(st.integers(0, 90_000), st.integers(0, 90_000), st.integers(3, 900), st.integers(3, 900))
def test_every_program_gives_the_same_region_with_its_hole(tmp_path_factory, left, top, width, height):
    outer, hole = corners(left, top, left + width, top + height), corners(left + 1, top + 1, left + 2, top + 2)
    folder = tmp_path_factory.mktemp("drawn")
    for name, content in with_hole(outer, hole).items():
        (region,) = read_annotations(written(folder / name, content))
        assert (region.name, region.shape.area) == ("Airway", width * height - 1)
        assert region.shape.bounds == (*outer[0], *outer[2])


@given(st.data())
def test_a_damaged_file_is_read_or_refused_in_words(tmp_path_factory, data):
    samples = with_hole(corners(0, 0, 90, 90), corners(10, 10, 20, 20)) | {
        "a.ndpa": ndpa("Airway", corners(0, 0, 9, 9))
    }
    folder = tmp_path_factory.mktemp("damaged")
    for name, content in samples.items():
        good = written(folder / name, content).read_bytes()
        at, patch = data.draw(st.integers(0, len(good) - 1)), data.draw(st.binary(min_size=1, max_size=4))
        (folder / name).write_bytes(good[:at] + patch + good[at + len(patch) :])
        with suppress(AcinusError):
            assert all(region.shape.is_valid for region in read_annotations(folder / name, hamamatsu()))


BOX, ARC = {"left": 10, "top": 20, "right": 110, "bottom": 80}, 0.5523 * 30
CIRCLE_PATH = [0, 30, 0, 3, 30, ARC, ARC, 30, 0, 30, 3, -ARC, 30, -30, ARC, -30, 0, 4]
SMOOTHED = ImagejRoi.frompoints(
    np.round(200 + 100 * np.exp(np.arange(8) * np.pi / 4 * 1j).view(float).reshape(-1, 2), 2)
)
SMOOTHED.roitype, SMOOTHED.options = ROI_TYPE.POLYGON, SMOOTHED.options | ROI_OPTIONS.SPLINE_FIT
RULER = ("4", False, [(0, 0), (5, 5)])
CIRCLE_NDPA = (
    '<annotations><ndpviewstate><title>Vessel</title><annotation type="circle"><x>0</x><y>0</y><radius>15000</radius>'
    '</annotation></ndpviewstate><ndpviewstate><title>here</title><annotation type="pin"/></ndpviewstate></annotations>'
)


@pytest.mark.parametrize(
    ("name", "content", "area"),
    [
        ("a.xml", layers("Vessel", [("2", False, [(110, 20), (10, 80)]), RULER]), 1500 * math.pi),
        ("a.xml", layers("Vessel", [("1", False, corners("10,5", 20, "110,5", 80))]), 6000),
        ("a.annotations", layers("Vessel", [("Ellipse", False, [(10, 20), (110, 80)])], "V"), 1500 * math.pi),
        ("a.annotations", layers("Vessel", [("Rectangle", False, [(10, 20), (110, 80)])], "V"), 6000),
        ("a.ndpa", CIRCLE_NDPA, 900 * math.pi),
        ("a_vessel.roi", ImagejRoi(roitype=ROI_TYPE.OVAL, **BOX), 1500 * math.pi),
        ("a_vessel.roi", ImagejRoi(roitype=ROI_TYPE.RECT, **BOX), 6000),
        ("a_vessel.roi", ImagejRoi(roitype=ROI_TYPE.RECT, rounded_rect_arc_size=40, **BOX), 4400 + 400 * math.pi),
        ("a_vessel.roi", composite("", CIRCLE_PATH), 450 * math.pi),
        ("a_vessel.roi", SMOOTHED, 10_000 * math.pi),
    ],
    ids=range(10),
)  # fmt: skip
def test_shapes_have_their_true_area(tmp_path, name, content, area):
    (region,) = read_annotations(written(tmp_path / name, content), hamamatsu())
    assert (region.name, region.shape.area) == ("Vessel", pytest.approx(area, rel=0.003))


def test_an_island_in_a_hole_stays_and_a_lone_negative_region_is_ignored_tissue(tmp_path):
    nested = [
        ("0", index == 1, corners(index * 10, index * 10, 100 - index * 10, 100 - index * 10)) for index in range(3)
    ]
    path = written(tmp_path / "a.xml", layers("Parenchyma", [*nested, ("0", True, corners(200, 0, 210, 10))]))
    assert [(region.name, region.shape.area) for region in read_annotations(path)] == [
        ("Parenchyma", 100**2 - 80**2),
        ("Parenchyma", 60**2),
        ("Ignore", 100),
    ]


SQUARE = corners(0, 0, 9000, 9000)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xml", layers("Airwya", [("0", False, SQUARE)]), "unknown class: 'Airwya'"),
        ("a.xml", layers("Airway", [("0", False, SQUARE)]).replace("<Region ", '<Region Text="Fat" '), "'Fat'"),
        ("a.annotations", layers("Layer 1", [("Polygon", False, SQUARE)], "V"), "unknown class: 'Layer 1'"),
        ("a.ndpa", ndpa("", SQUARE), r"unknown class: '\(none\)'"),
        ("a.zip", [composite("0012-0034", java_path(SQUARE))], "unknown class: '0012-0034'"),
        ("a.roi", composite("a", java_path(SQUARE)), "unknown class: 'a'.*lobe1.Airway.roi"),
        ("a.ndpa", ndpa("Airway", SQUARE, closed=0), "open line"),
        ("a.xml", layers("Airway", [("8", False, SQUARE)]), "unknown type '8'"),
        ("a.xml", layers("Airway", [("0", False, SQUARE)], stated='MicronsPerPixel="0.25"'), "drawn at 0.25 µm"),
        ("a.xml", "<ASAP_Annotations/>", "not from ImageScope or HALO"),
        ("a.json", geojson("Airway", SQUARE).replace("{", '{"id": "PathCellObject",', 1), "only detections"),
    ],
    ids=range(11),
)
def test_nothing_drawn_is_dropped_in_silence(tmp_path, name, content, cause):
    with pytest.raises(AcinusError, match=cause):
        read_annotations(written(tmp_path / name, content), hamamatsu())


SPOT = np.full((256, 320, 3), 230, np.uint8)
SPOT[64:128, 96:200] = 20


def covers_the_spot(path, source):
    rows, columns = np.nonzero(source.read(0, source.levels[0].box, grey=True) < 128)
    spot = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
    return read_annotations(path, source)[0].shape.bounds == pytest.approx(spot)


def test_regions_line_up_on_a_slide_with_a_bounds_offset(tmp_path):
    write_scn(tmp_path / "a.scn", SPOT, corner=(1000, 600))
    source = open_source(tmp_path / "a.scn")
    np.testing.assert_array_equal(source.read(0, source.levels[0].box, grey=False), SPOT)
    assert covers_the_spot(written(tmp_path / "a.geojson", geojson("Vessel", corners(96, 64, 200, 128))), source)
    # HALO's picture starts at (768, 512) of the slide, so the spot is at 1096 − 768 and 664 − 512.
    halo = layers("Vessel", [("Rectangle", False, [(328, 152), (432, 216)])], "V")
    assert covers_the_spot(written(tmp_path / "a.annotations", halo), source)


def test_ndp_view_regions_are_placed_from_the_middle_of_the_glass(tmp_path):
    write_vms(tmp_path / "a.vms", SPOT, offset_nm=(3_000_000, -1_000_000))
    # The spot starts 32 µm left of and above the image's middle, and is 52 × 32 µm.
    path = written(tmp_path / "a.ndpa", ndpa("Vessel", corners(2_968_000, -1_032_000, 3_020_000, -1_000_000)))
    assert covers_the_spot(path, open_source(tmp_path / "a.vms"))
    for source in (None, open_source(tmp_path / "full.jpg")):
        with pytest.raises(AcinusError, match="slide"):
            read_annotations(path, source)


def test_raters_may_draw_in_different_programs(tmp_path):
    for folder in ("slides", "ana", "ben"):
        (tmp_path / folder).mkdir()
    write_vms(tmp_path / "slides/a.vms", SPOT, offset_nm=(0, 0))
    written(tmp_path / "ana/a.vms.ndpa", ndpa("Vessel", corners(-30_000, -30_000, 20_000, 0)))
    written(tmp_path / "ben/a_RoiSet.zip", [composite("Vessel", java_path(corners(150, 68, 250, 128)))])
    found = acinus.agree([tmp_path / "ana", tmp_path / "ben"], images=str(tmp_path / "slides"))
    assert found.tables["outlines"]["dice"].tolist() == [pytest.approx(0.5, abs=0.01)]


def test_unrelated_files_are_passed_over(tmp_path):
    written(tmp_path / "a.xml", '<?xml version="1.0"?><Data><Exposure>5</Exposure></Data>')
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.tif", "")
    for name in ("a.tif.geojson", "e\u0301.annotations", "s.czi#2.geojson"):
        (tmp_path / name).touch()
    images = ["a.tif", "\u00e9.tif", "s.czi#1", "s.czi#2"]
    matches = match_files(tmp_path, images, list(READERS))
    assert {image: path.suffix for image, path in matches.items()} == {
        "a.tif": ".geojson",
        "\u00e9.tif": ".annotations",
        "s.czi#2": ".geojson",
    }
    (tmp_path / "s.geojson").touch()
    with pytest.raises(AcinusError, match="several scenes"):
        match_files(tmp_path, images, list(READERS))


def real_areas(data, name):
    path = data / "annotations" / name
    return [shape for _, shape in READERS[path.suffix](path.read_bytes(), None) if shape.area]


def test_real_imagescope_areas(data):
    areas = [shape.area * 0.252**2 for shape in real_areas(data, "TCGA-EJ-5519-01Z-00-DX1.xml")]
    # The third outline crosses itself in a loop of 4,631 µm², which ImageScope subtracts though it is enclosed.
    assert areas == pytest.approx([193_707_670.8, 67_628.7, 1_819_485.2 + 2 * 4631], rel=1e-4)


def test_real_holes_are_holes(data):
    (donut,) = real_areas(data, "composite-brush-donut.roi")
    assert donut.area == 6 + 4 + 8  # Its three rows of pixels.
    text = (data / "annotations/test_findholes.annotations").read_text()
    parts = shapely.get_parts(real_areas(data, "test_findholes.annotations"))
    assert shapely.get_num_interior_rings(parts).sum() == len(re.findall('NegativeROA="1"', text))
