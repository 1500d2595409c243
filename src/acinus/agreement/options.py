"""The options of `acinus agree`."""

from acinus.settings import Settings, setting


class AgreementOptions(Settings):
    results: str | None = setting(None, "a results folder, which joins in as the rater Acinus", "DIR")
    measure: str | None = setting(
        None,
        "the column of the results that raters' values are compared with (default: the main one)",
        "COLUMN",
    )
    layer: str = setting("air", "the layer of the results that raters' masks show", "NAME")
    images: str | None = setting(None, "the images that regions were drawn on, if there is no results folder", "DIR")
    mpp: float | None = setting(None, "micrometres per pixel of those images, or of the masks", "UM", gt=0)
    fit_thresholds: bool = setting(
        False, "fit the two clean-up thresholds to raters' counts, and save them as settings.toml"
    )
