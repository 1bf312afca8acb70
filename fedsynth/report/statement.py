"""privacy.json: the guarantee, what it rests on, and what it does not cover."""

from fedsynth.privacy.accounting import Guarantee
from fedsynth.study.record import Record
from fedsynth.study.study import Terms


class StageSpend(Record):
    """Rho adds up over stages. Epsilon does not: it is what the stage would cost alone."""

    rho: float
    share: float
    epsilon: float


class Statement(Record):
    """An epsilon of None means that there is no guarantee."""

    run: str
    study: str
    simulated: bool
    method: str
    epsilon: float | None
    delta: float
    unit: str
    cumulative_epsilon: float | None
    cumulative_delta: float
    cumulative_by_site: dict[str, Guarantee]
    spend_by_stage: dict[str, StageSpend]
    assumptions: list[str]
    outside_guarantee: list[str]
    notes: list[str]


def assumptions_of(terms: Terms, sites: int) -> list[str]:
    privacy = terms.privacy
    if privacy.person:
        unit = (
            f'"{privacy.person}" identifies a person, who is at no more than {privacy.max_sites_per_person} of '
            f"the sites. Each site used at most {privacy.max_rows_per_person} of a person's rows."
        )
    else:
        unit = "Each person has one row at one site. Someone with several rows is protected less."
    return [
        unit,
        f"At most {min(privacy.colluding_sites, sites - 1)} of the {sites} sites collude with the coordinator. "
        "The others add their noise, and keep their keys and their own folders secret.",
        "The study file, the names of sites and columns, and each file's format are public.",
        "That each site's local check passed is public. The check is the data holder's own act.",
        "How long a site takes to reply is not protected. Times are in MLflow and Prefect, not in the release.",
        "The cumulative figure counts the runs in each site's ledger, which is kept under the site's name. "
        "It leaves out whatever a site chose to share exactly.",
    ]
