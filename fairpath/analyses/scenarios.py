from fairpath.analyses.estimates import Estimates
from fairpath.analyses.table import Table


def scenario_tables(estimates: Estimates) -> dict[str, Table]:
    return {}
