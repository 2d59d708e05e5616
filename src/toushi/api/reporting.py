"""Give a run's report the doctor's findings. They are worked out anew for each report."""

from typing import Any

from toushi.doctor.run import examine_run
from toushi.inspection.pages import Page
from toushi.inspection.report import render_report, write_report
from toushi.messages import warn
from toushi.paths import PathLike
from toushi.runs.folder import RunFolder
from toushi.runs.format import Config
from toushi.runs.layout import REPORT


def publish_report(folder: RunFolder, config: Config, is_finished: bool) -> None:
    """Write the report during training. When that has finished, log the findings too."""
    findings = _find_faults(folder) if is_finished else []
    for finding in findings:
        warn(
            "finding-after-training",
            "Doctor, {code}: {evidence}\n  Fix: {fix}",
            code=finding["code"],
            evidence=finding["evidence"],
            fix=finding["fix"],
        )
    write_report(folder, config, findings)


def rewrite_report(folder: RunFolder, config: Config, output: PathLike | None) -> Page:
    summary = folder.read_summary()
    is_finished = summary and summary.metrics
    page = render_report(folder, config, _find_faults(folder) if is_finished else [])
    if output is None:
        folder.write(REPORT, page.html.encode())
    else:
        page.save(output)
    return page


def _find_faults(folder: RunFolder) -> list[Any]:
    return examine_run(folder, quick=True).as_json()["findings"]
