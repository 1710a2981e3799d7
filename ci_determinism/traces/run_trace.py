"""All that one run recorded."""

import dataclasses

from ci_determinism.model.errors import CannotJudge, InputError
from ci_determinism.model.run import FinishedRun
from ci_determinism.model.settings import TestSettings
from ci_determinism.model.trace import Provenance, Trace
from ci_determinism.probe import contract
from ci_determinism.traces import probe_records
from ci_determinism.traces.reported import USE_OUT, Reported

_UNWATCHED = "The probe saw no PyTorch training, so only the reported values count. `probe: off` says that is intended."


class NothingRecorded(CannotJudge):
    pass


def read(run: FinishedRun, own: Reported | None, settings: TestSettings) -> Trace:
    probed = probe_records.read(run.files.records, settings.stop_after, settings.steps)
    try:
        reported = own and own.read(stopped=run.ending == "stopped", limit=None if probed else settings.stop_after)
    except InputError as error:
        raise CannotJudge(str(error)) from error
    if probed and reported:
        return dataclasses.replace(probed, series=probed.series | reported.series, notes=reported.notes)
    if reported:
        missed = probe_records.imported_torch(run.files.records)
        if missed and own and own.files_were_there:
            raise CannotJudge(
                "The probe saw no training, and the metrics file was there before the run. It probably resumed from "
                f"a checkpoint and saved its old history again. {USE_OUT}"
            )
        notes = (_UNWATCHED,) * settings.probe
        return dataclasses.replace(
            reported, provenance=Provenance(variables=run.variables), notes=reported.notes + notes
        )
    if probed:
        return probed
    if settings.probe:
        raise NothingRecorded(f"No steps were recorded: {probe_records.why_nothing_was_recorded(run.files.records)}")
    raise NothingRecorded(f"No steps were recorded: the probe is off, and `{contract.METRICS_VARIABLE}` got no values.")
