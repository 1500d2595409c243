import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pandas as pd
import pytest
import pywt
import timm
from PIL import Image as Pillow
from safetensors.torch import save_file
from skimage.feature import graycomatrix, graycoprops

import acinus
from acinus import AcinusError
from acinus.analyses.classify.verdict import Verdicts
from acinus.images.grid import Box
from acinus.measure.features import covering_tiles
from acinus.measure.texture import co_occurrence, wavelet_energies
from acinus.simulate.alveoli import grow_lung
from acinus.simulate.anatomy import Anatomy, Structure, field
from acinus.simulate.render import Look, render
from acinus.simulate.study import as_tiff
from acinus.tissue.classes import Compartment
from acinus.training.draws import held_out
from acinus.training.linear_head import Examples, fit_head

GREY = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (128, 128), np.uint8), (0, 0), 0.7)


def test_co_occurrence_against_scikit_image():
    # scikit-image measures a diagonal's length, and Acinus its step along each axis.
    straight = graycomatrix(GREY // 16, [2], [0, np.pi / 2], 16, symmetric=True, normed=True)
    slanted = graycomatrix(GREY // 16, [2 * 2**0.5], [np.pi / 4, 3 * np.pi / 4], 16, symmetric=True, normed=True)
    matrix = (straight + slanted).sum(axis=3, keepdims=True) / 4
    found = {name: values[0] for name, values in co_occurrence(GREY[None], 2).items()}
    for name in ("contrast", "dissimilarity", "homogeneity", "energy", "correlation", "variance"):
        assert found[name] == pytest.approx(graycoprops(matrix, name).item())
    assert found["sum_average"] == pytest.approx(2 * graycoprops(matrix, "mean").item())
    assert found["sum_variance"] + found["contrast"] == pytest.approx(4 * found["variance"])
    assert found["entropy"] * np.log(2) == pytest.approx(graycoprops(matrix, "entropy").item())


def test_wavelets_against_pywavelets():
    levels = pywt.wavedec2(GREY.astype(float), "haar", level=4)[:0:-1]
    expected = [size for h, v, d in levels for size in (np.abs([h, v]).mean(), np.abs(d).mean())]
    np.testing.assert_allclose(np.exp(wavelet_energies(GREY[None])[0]) - 0.05, expected, rtol=1e-4)


@pytest.mark.parametrize("size", [(100, 90), (224, 224), (300, 700), (449, 1000)])
def test_tiles_cover_the_whole_field(size):
    covered = np.zeros(size[::-1], bool)
    for tile in covering_tiles(Box(0, 0, *size)):
        covered[tile.slices] = True
    assert covered.mean() > 0.99


def test_doubt_and_strangeness_never_pass_as_normal():
    verdicts = Verdicts(["necrosis", "normal"], 1)
    found = verdicts.of_fields(np.array([[0.1, 0.9], [0.4, 0.6], [0.1, 0.9]]), np.array([False, False, True]))
    assert [verdicts.names[index] for index in found] == ["normal", "necrosis", "unfamiliar"]
    assert [verdicts.overall(np.array(areas)) for areas in ([1, 99, 0], [10, 90, 0], [1, 90, 9])] == [1, 0, 2]


def overlapping_classes(count, seed):
    rng, labels = np.random.default_rng(seed), np.arange(count) % 2
    points = (rng.normal(size=(count, 1, 8)) + 0.7 * labels[:, None, None]).astype(np.float32)
    return Examples(np.repeat(points, 2, axis=1), labels, np.arange(count) // 6, [8], 2)


@pytest.mark.parametrize("svm", [False, True])
def test_confidence_is_calibrated(svm):
    new = overlapping_classes(4000, 1)
    probabilities = fit_head(overlapping_classes(240, 0), svm).probabilities(new.as_predicted)
    assert probabilities.max(axis=1).mean() == pytest.approx(
        np.mean(probabilities.argmax(axis=1) == new.labels), abs=0.04
    )


def test_no_split_parts_an_animal():
    examples = overlapping_classes(60, 0)
    out = held_out(examples, np.random.default_rng(0))
    assert 12 <= out.sum() <= 24
    assert not set(examples.units[out]) & set(examples.units[~out])


def tissue(kind, seed, size=(224.0, 224.0)):
    anatomy = field(size)
    if kind == "solid":
        anatomy = Anatomy(size, anatomy.lobe, (Structure(Compartment.CONSOLIDATION, anatomy.frame.buffer(9)),))
    return render(grow_lung(anatomy, 35, seed, 9 if kind == "thick" else 3), 1.0, Look(), seed)


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    root = tmp_path_factory.mktemp("examples")
    for offset, kind in enumerate(("Normal", "thick", "solid")):
        (root / kind).mkdir()
        for number in range(7):
            (root / kind / f"{number}.tif").write_bytes(as_tiff(tissue(kind, 10 * offset + number), 1.0))
    return root


@pytest.fixture(scope="module")
def model(examples, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "lung.model"
    card = acinus.train("classifier", examples, path, method="paper")
    assert card["validation"]["learning_curve"][-1]["accuracy"] > 0.85
    return path


def test_a_batch_is_sorted_least_normal_first(model, tmp_path, cli):
    (tmp_path / "new").mkdir()
    noise = cv2.resize(np.random.default_rng(0).integers(0, 256, (30, 30, 3), np.uint8), (224, 224))
    images = {
        "a": tissue("Normal", 90),
        "b": tissue("solid", 91),
        "c": noise,
        "d": np.full((224, 224, 3), 240, np.uint8),
    }
    for name, rgb in images.items():
        Pillow.fromarray(rgb).save(tmp_path / f"new/{name}.png")
    assert cli("classify", tmp_path / "new", "--model", model, "-o", tmp_path / "out")[0] == 1
    rows = pd.read_csv(tmp_path / "out/images.csv")
    assert list(rows.columns[7:9]) == ["label", "confidence"]
    assert list(rows["label"][:2]) == ["Normal", "solid"]
    assert (rows["label"][2] != "Normal", "unfamiliar" in rows["flags"][2], np.isnan(rows["confidence"][2])) == (
        True,
    ) * 3
    assert "blank glass" in rows["message"][3]
    assert rows["normal_area_mm2"].isna().all()
    report = (tmp_path / "out/report.html").read_text()
    assert report.index("b.png") < report.index("a.png")


def test_a_slide_gets_a_map_and_areas_at_the_models_scale(model):
    slide = np.full((896, 1344, 3), (242, 240, 243), np.uint8)
    slide[:, :672], slide[:, 672:896] = tissue("Normal", 92, (672.0, 896.0)), tissue("solid", 93, (224.0, 896.0))
    result = acinus.classify(cv2.resize(slide, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC), model, mpp=0.5)
    assert (result.label, result.solid_fraction) == ("solid", pytest.approx(0.25, abs=0.03))
    assert result.solid_area_mm2 == pytest.approx(0.224 * 0.896, rel=0.05)
    mask, mpp = result.mask("solid")
    assert np.nonzero(mask)[1].mean() * mpp == pytest.approx(784, abs=20)


def test_duplicates_and_confounding_are_caught(examples, tmp_path):
    folder = shutil.copytree(examples, tmp_path / "in")
    (folder / "solid/copy.tif").write_bytes(as_tiff(np.rot90(tissue("solid", 20)).copy(), 1.0))
    names = [path.relative_to(folder).as_posix() for path in sorted(folder.rglob("*.tif"))]
    rows = [f"{name},{name.split('/')[0]},{'one' if 'thick' in name else name}" for name in names]
    (tmp_path / "s.csv").write_text("\n".join(["image,label,animal", *rows]))
    card = acinus.train("classifier", folder, tmp_path / "m", method="paper", samples=tmp_path / "s.csv")
    assert "thick is confounded with one animal" in card["note"]
    assert "1 pairs of images are duplicates" in card["note"]
    assert card["validation"]["confusion_mean"][2] == [None] * 4
    (folder / "solid/copy.tif").rename(folder / "Normal/copy.tif")
    with pytest.raises(AcinusError, match="same image, in different classes"):
        acinus.train("classifier", folder, tmp_path / "m", method="paper")


def test_bad_examples_and_models_are_refused(examples, tmp_path):
    folder = shutil.copytree(examples, tmp_path / "in")

    def refused(inputs, cause):
        with pytest.raises(AcinusError, match=cause):
            acinus.train("classifier", inputs, tmp_path / "m", method="paper")

    refused(folder / "solid", "has no class")
    refused(sorted(folder.glob("solid/*")), "only one class")
    refused([folder / "solid", folder / "thick/0.tif"], "thick has too few images")
    (folder / "solid/0.tif").write_text("no image")
    refused(folder, "solid/0.tif: The file is truncated")
    with pytest.raises(AcinusError, match="one for classifier is needed"):
        acinus.classify(GREY, acinus.tissue.compartments.SHIPPED_MODELS["auto"])


def test_a_backbone_from_a_folder_predicts_without_torch(examples, tmp_path):
    network = timm.create_model("hf-hub:timm/resnet18.a1_in1k", pretrained=True)
    save_file(network.state_dict(), tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(
        json.dumps({"architecture": "resnet18", "pretrained_cfg": network.pretrained_cfg})
    )
    card = acinus.train("classifier", examples, tmp_path / "m", backbone=tmp_path)
    assert card["method"] == "backbone"
    Pillow.fromarray(tissue("thick", 94)).save(tmp_path / "new.png")
    script = "import sys, acinus; print(acinus.classify('new.png', 'm').label, 'torch' in sys.modules)"
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert run.stdout.split() == ["thick", "False"]
