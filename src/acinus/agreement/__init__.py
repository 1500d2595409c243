"""Agreement between raters, and between them and Acinus."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from acinus.agreement.detections import judged_regions
from acinus.agreement.options import AgreementOptions
from acinus.agreement.outlines import compare_outlines
from acinus.agreement.page import write_agreement
from acinus.agreement.ratings import Results, read_ratings
from acinus.agreement.tables import Agreement, compare_ratings
from acinus.agreement.thresholds import fit_thresholds
from acinus.errors import AcinusError
from acinus.study.folder import writing_results
from acinus.study.plan import PathLike, as_paths
from acinus.study.sheets import read_sheet


def agree(raters: PathLike | Sequence[PathLike], output: PathLike | None = None, **values: Any) -> Agreement:
    """Compare raters' sheets, or their folders of masks or regions. Options are those of `acinus agree`."""
    options = AgreementOptions.checked(values)
    paths = as_paths(raters)
    results = Results.read(Path(options.results)) if options.results else None
    if output is not None and (Path(output) / "run.json").exists():
        raise AcinusError(f"{output} holds the results of a run. Name a new folder for the agreement report.")
    if options.fit_thresholds and not (results and output):
        raise AcinusError("--fit-thresholds needs --results, from --protocol guideline, and -o.")
    if output is not None and any(Path(output).resolve().is_relative_to(path.resolve()) for path in paths):
        raise AcinusError(f"{output} lies among a rater's files. Name a new folder for the agreement report.")
    folders = [path.is_dir() for path in paths]
    if any(folders) != all(folders):
        raise AcinusError("Give either sheets or folders of masks and regions, not both.")
    sheets = [read_sheet(path, ["image", "animal"]) for path in paths if not path.is_dir()]
    if all(folders):
        agreement = Agreement(compare_outlines(paths, results, options))
    elif all("region" in rows[0].cells for rows in sheets):
        agreement = Agreement({"detections": judged_regions(paths, sheets, results)})
    else:
        ratings = read_ratings(paths, sheets, results, options.measure)
        agreement = compare_ratings(ratings)
        if options.fit_thresholds and results:
            agreement.tables["thresholds"], agreement.settings_file = fit_thresholds(ratings, results)
    if output is not None:
        with writing_results(Path(output)) as folder:
            write_agreement(agreement, folder, paths)
    return agreement
