"""Small files in scanners' formats."""

import numpy as np
import pydicom
from pydicom.dataset import Dataset, FileMetaDataset

SLIDE_CLASS = pydicom.uid.VLWholeSlideMicroscopyImageStorage


def dataset(**values):
    made = Dataset()
    for name, value in values.items():
        setattr(made, name, value)
    return made


def write_dicom(path, rgb, series, mpp=(0.5, 0.5), flavour="VOLUME", kind=SLIDE_CLASS, implicit=False, **more):
    """One level, as one tile. `mpp` is along x, then y."""
    height, width = rgb.shape[:2]
    instance = pydicom.uid.generate_uid(entropy_srcs=[path.name, series])
    spacing = dataset(PixelSpacing=[f"{mpp[1] / 1000:.8f}", f"{mpp[0] / 1000:.8f}"])
    # A sequence of unstated length, before the series' own UID and with another series' in it.
    related = dataset(SeriesInstanceUID="1.2.99")
    related.is_undefined_length_sequence_item = True
    file = dataset(
        ImageType=["ORIGINAL", "PRIMARY", flavour, "NONE"], SOPClassUID=kind, SOPInstanceUID=instance,
        RelatedSeriesSequence=[related], SeriesInstanceUID=series, DimensionOrganizationType="TILED_FULL",
        SamplesPerPixel=3, PhotometricInterpretation="RGB", PlanarConfiguration=0, NumberOfFrames=1, Rows=height,
        Columns=width, BitsAllocated=8, BitsStored=8, HighBit=7, PixelRepresentation=0,
        TotalPixelMatrixColumns=width, TotalPixelMatrixRows=height, TotalPixelMatrixFocalPlanes=1,
        SharedFunctionalGroupsSequence=[dataset(PixelMeasuresSequence=[spacing])],
        PixelData=np.ascontiguousarray(rgb).tobytes(),
    )  # fmt: skip
    file.update(dataset(**more))
    file["RelatedSeriesSequence"].is_undefined_length = True
    file.file_meta = FileMetaDataset()
    file.file_meta.TransferSyntaxUID = (
        pydicom.uid.ImplicitVRLittleEndian if implicit else pydicom.uid.ExplicitVRLittleEndian
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    file.save_as(path, enforce_file_format=True)


def write_czi(path, tiles, mpp=0.5):
    """`tiles` are (scene, x, y, RGB)."""
    from pylibCZIrw import czi

    with czi.create_czi(str(path)) as file:
        for scene, x, y, rgb in tiles:
            file.write(np.ascontiguousarray(rgb[..., ::-1]), location=(x, y), scene=scene)
        file.write_metadata(scale_x=mpp * 1e-6, scale_y=mpp * 1e-6)
