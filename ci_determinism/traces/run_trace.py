"""All that one run recorded."""

import dataclasses

from ci_determinism.model.errors import CannotJudge, InputError
from ci_determinism.model.run import FinishedRun
from ci_determinism.model.settings import TestSettings
from ci_determinism.model.trace import Provenance, Trace
from ci_determinism.probe import contract
from ci_determinism.traces import metrics_file, probe_records


class NothingRecorded(CannotJudge):
    pass


def read(run: FinishedRun, settings: TestSettings) -> Trace:
    probed = probe_records.read(run.files.records, settings.stop_after, settings.steps)
    try:
        reported = metrics_file.read(run.files.metrics, None if probed else settings.stop_after)
    except InputError as error:
        raise CannotJudge(str(error)) from error
    if probed and reported:
        return dataclasses.replace(probed, series=probed.series | reported.series, notes=reported.notes)
    if reported:
        return dataclasses.replace(reported, provenance=Provenance(variables=run.variables))
    if probed:
        return probed
    if settings.probe:
        raise NothingRecorded(f"No steps were recorded: {probe_records.why_nothing_was_recorded(run.files.records)}")
    raise NothingRecorded(f"No steps were recorded: the probe is off, and `{contract.METRICS_VARIABLE}` got no values.")
