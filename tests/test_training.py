import numpy as np
import pytest
import shapely
import torch
from PIL import Image as Pillow
from sklearn.tree import DecisionTreeClassifier

import acinus
from acinus import AcinusError
from acinus.images.annotations.geojson import write_geojson
from acinus.images.regions import Region
from acinus.models.file import load_model
from acinus.models.tree import predict_tree, tree_arrays
from acinus.simulate.alveoli import grow_lung
from acinus.simulate.anatomy import section
from acinus.simulate.canvas import Canvas
from acinus.simulate.render import Look, render
from acinus.simulate.study import as_tiff
from acinus.study.options import InputOptions
from acinus.study.plan import plan_inputs
from acinus.tissue.classes import Compartment
from acinus.training.airspace import split
from acinus.training.compartment_network import set_loss
from acinus.training.networks import UNet

torch.set_num_threads(1)


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    """Three lobes, with full label images and with only their airways drawn."""
    root = tmp_path_factory.mktemp("labelled")
    for name in ("images", "labels", "airways"):
        (root / name).mkdir()
    for seed in range(3):
        anatomy = section((1500.0, 1200.0), seed, airways=4)
        (root / f"images/{seed}.tif").write_bytes(as_tiff(render(grow_lung(anatomy, 35, seed), 1.0, Look(), seed), 1.0))
        canvas = Canvas(anatomy.size_um, 2.0, None)
        labels = (canvas.cover(anatomy.lobe) > 0.5).astype(np.uint8)
        for compartment in (Compartment.OTHER, Compartment.VESSEL, Compartment.AIRWAY):
            labels[canvas.cover(anatomy.of(compartment)) > 0.5] = compartment
        Pillow.fromarray(labels).save(root / f"labels/{seed}.png")
        (root / f"airways/{seed}.geojson").write_bytes(
            write_geojson([Region("Airway", shapely.union_all(anatomy.of(Compartment.AIRWAY)))])
        )
    (root / "animals.csv").write_text("image,animal\n0,a\n1,b\n2,c")
    return root


def test_the_published_unet_has_its_parameter_count():
    assert sum(weight.numel() for weight in UNet(3, 1).parameters()) == 2_161_649


def test_the_loss_is_cross_entropy_and_skips_what_is_unlabelled():
    logits = torch.randn(1, 5, 4, 4, generator=torch.Generator().manual_seed(0))
    allowed = torch.zeros(1, 4, 4, dtype=torch.uint8)
    allowed[:, :2] = 1 << Compartment.PARENCHYMA
    expected = torch.nn.functional.cross_entropy(logits[:, :, :2], torch.ones(1, 2, 4, dtype=torch.long))
    assert set_loss(logits, allowed).item() == pytest.approx(expected.item(), abs=1e-3)


def test_a_stored_tree_predicts_as_scikit_learn_does():
    rng = np.random.default_rng(0)
    tree, new = (
        DecisionTreeClassifier(max_depth=5).fit(rng.normal(size=(200, 4)), rng.integers(0, 2, 200)),
        rng.normal(size=(99, 4)),
    )
    np.testing.assert_allclose(predict_tree(tree_arrays(tree), new), tree.predict_proba(new))


def test_refitting_the_classic_tree(labelled, tmp_path, cli):
    arguments = "--labels", labelled / "labels", "--samples", labelled / "animals.csv", "--arch", "classic"
    status, printed = cli("train", "compartments", labelled / "images", "-o", tmp_path / "m", *arguments)
    (scores,) = load_model(tmp_path / "m", "compartments").card["held_out"]
    assert (status, "1 of 3 animals" in printed) == (0, True)
    assert scores["outline"] > 0.97
    assert scores["airway"] > 0.7


def test_fine_tuning_on_one_class_forgets_no_other(labelled, tmp_path):
    card = acinus.train("compartments", labelled / "images", tmp_path / "m", annotations=labelled / "airways", steps=25)
    assert "Not validated" in card["note"]
    before, after = (acinus.mli(labelled / "images/0.tif", compartments=model) for model in ("auto", tmp_path / "m"))
    assert after.parenchyma_area_mm2 == pytest.approx(before.parenchyma_area_mm2, rel=0.04)
    assert after.parenchyma_area_mm2 != before.parenchyma_area_mm2


def test_the_published_unet_trains_and_predicts(labelled, tmp_path):
    card = acinus.train(
        "compartments", labelled / "images", tmp_path / "m", labels=labelled / "labels", arch="unet", steps=2
    )
    probabilities = load_model(tmp_path / "m", "compartments").predict(np.zeros((1, 4, 320, 320), np.float32))
    assert card["parameters"] == 2_161_649 + 4 * 17
    assert probabilities.shape == (1, 5, 128, 128)


def test_sets_share_no_animal(study):
    sets, note = split(plan_inputs(study[0], InputOptions(samples=str(study[1]))), seed=0)
    animals = [{entry.sample.animal for entry in entries} for entries in sets.values()]
    assert [len(own) for own in animals] == [4, 1, 1]
    assert len(set.union(*animals)) == 6
    assert note == "No animal is in two sets."


def test_a_trained_airspace_model_measures_lm(study, tmp_path):
    images = [study[0] / animal / "0.tif" for animal in ("000", "002", "004")]
    card = acinus.train("airspace", images, tmp_path / "m", arch="small-unet", epochs=14, rate=0.02)
    test = card["held_out"][2]
    assert (test["set"], test["iou_mean"] > 0.8, np.sum(test["confusion"])) == ("test", True, 1200 * 1000)
    unseen = study[0] / "005/1.tif"
    assert acinus.mli(unseen, airspace=tmp_path / "m").lm_um == pytest.approx(acinus.mli(unseen).lm_um, rel=0.1)


def test_auto_keeps_the_best_on_validation(tmp_path, photo):
    for number in range(3):
        (tmp_path / f"{number}.tif").write_bytes(as_tiff(photo[1][:352, 340 * number :][:, :352], 0.5))
    card = acinus.train("airspace", tmp_path, tmp_path / "m", labels="threshold", epochs=1)
    tried = card["validation_iou"]
    assert set(tried) == {"icnet", "unet", "small-unet"}
    assert card["held_out"][1]["iou_mean"] == tried[card["method"]] == max(tried.values())
    assert "may flatter" in card["note"]


def test_bad_training_input_is_refused(labelled, tmp_path):
    (tmp_path / "thesis.docx").write_text("mine")
    for folder, labels in (("odd", np.full((120, 150), 9, np.uint8)), ("square", np.ones((99, 99), np.uint8))):
        (tmp_path / folder).mkdir()
        Pillow.fromarray(labels).save(tmp_path / folder / "0.png")
    for output, options, cause in (
        ("m", {}, "Give the labels"),
        ("thesis.docx", {"labels": labelled / "labels"}, "is not an Acinus model"),
        ("m", {"labels": tmp_path / "odd"}, "holds the value 9"),
        ("m", {"labels": tmp_path / "square"}, "not the shape of its image"),
        ("m", {"annotations": labelled / "airways", "start": "none"}, "needs labels of parenchyma"),
    ):
        with pytest.raises(AcinusError, match=cause):
            acinus.train("compartments", labelled / "images", tmp_path / output, **options)
