"""Small files in scanners' formats."""

import numpy as np
import pydicom
import tifffile
from PIL import Image as Pillow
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


def write_scn(path, rgb, corner):
    """A Leica slide of 0.5 µm pixels, scanned from `corner` on."""
    height, width = rgb.shape[:2]
    xml = f"""<scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">
    <collection sizeX="2000000" sizeY="2000000"><image>
    <pixels sizeX="{width}" sizeY="{height}"><dimension sizeX="{width}" sizeY="{height}" r="0" ifd="0"/></pixels>
    <view sizeX="{width * 500}" sizeY="{height * 500}" offsetX="{corner[0] * 500}" offsetY="{corner[1] * 500}"/>
    <scanSettings><objectiveSettings><objective>20</objective></objectiveSettings>
    <illuminationSettings><illuminationSource>brightfield</illuminationSource></illuminationSettings>
    </scanSettings></image></collection></scn>"""
    tifffile.imwrite(
        path, rgb, tile=(64, 64), description=xml, metadata=None, resolution=(20_000, 20_000), resolutionunit=3
    )


def write_vms(path, rgb, offset_nm):
    """A Hamamatsu slide of 0.5 µm pixels, whose middle lies `offset_nm` from that of the glass."""
    height, width = rgb.shape[:2]
    for name, picture in (("full.jpg", Pillow.fromarray(rgb)), ("map.jpg", Pillow.fromarray(rgb).reduce(4))):
        picture.save(path.parent / name, subsampling=0, restart_marker_rows=1)
    path.write_text(
        "[Virtual Microscope Specimen]\nNoLayers=1\nNoJpegColumns=1\nNoJpegRows=1\nImageFile=full.jpg\n"
        f"MapFile=map.jpg\nPhysicalWidth={width * 500}\nPhysicalHeight={height * 500}\n"
        f"XOffsetFromSlideCentre={offset_nm[0]}\nYOffsetFromSlideCentre={offset_nm[1]}\n"
    )
