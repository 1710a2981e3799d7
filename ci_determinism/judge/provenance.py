"""What changed in the environment since a golden was recorded."""

from ci_determinism.model.result import EnvironmentChange
from ci_determinism.model.trace import Provenance


def changes(golden: Provenance, now: Provenance) -> tuple[EnvironmentChange, ...]:
    # Importing one more package is a change of the code, not of the environment.
    return (
        *_differing(golden.versions, now.versions, golden.versions.keys() | now.versions.keys()),
        *_differing(golden.packages, now.packages, golden.packages.keys() & now.packages.keys()),
        *_differing(golden.switches, now.switches, golden.switches.keys() & now.switches.keys()),
        *_differing(golden.variables, now.variables, golden.variables.keys() | now.variables.keys()),
    )


def _differing(golden: dict[str, str], now: dict[str, str], names: set[str]) -> list[EnvironmentChange]:
    return [
        EnvironmentChange(name=name, golden=golden.get(name), now=now.get(name))
        for name in sorted(names)
        if golden.get(name) != now.get(name)
    ]
