"""fedsynth site ..."""

from importlib import import_module
from itertools import groupby
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer, confirm

from fedsynth.cli.display import console, log_line
from fedsynth.cli.network import show_roster, wait_until_stopped
from fedsynth.cli.outputs import require_new

commands = Typer(help="Set up and run one site on its own machine.", no_args_is_help=True)

SiteFileOption = Annotated[Path, Option("--site-file", help="The site's own file.")]
StudyArgument = Annotated[Path, Argument(metavar="STUDY.yaml", help="The study that the coordinator sent.")]
SITE_FILE = Path("site.yaml")


@commands.command()
def init(
    name: Annotated[str, Argument(help="The site's name in studies, such as leeds.")],
    site_file: SiteFileOption = SITE_FILE,
) -> None:
    """Make this site's identity, a card for the coordinator, and a site file to fill in."""
    from fedsynth.network.kits import Card, fingerprint
    from fedsynth.site.folder import SiteFolder
    from fedsynth.site.site_file import TEMPLATE
    from fedsynth.study.settings_file import validated

    validated(Card, {"name": name, "identity": bytes(32)}, "Site")
    card_file = site_file.with_name(f"{name}.card")
    for path in (site_file, card_file):
        require_new(path, "Use another folder.")
    card = Card(name=name, identity=SiteFolder(name).public_identity)
    card_file.write_text(card.model_dump_json(), encoding="utf-8")
    site_file.write_text(TEMPLATE.format(name=name), encoding="utf-8")
    console.print(
        f"The fingerprint of {name} is {fingerprint({name: card.identity})}.\n\nNext:\n"
        f"  send {card_file} to the coordinator; it is no secret\n"
        f"  fill in {site_file}\n"
        f"  save the folder that comes back as {site_file.with_name('kit')}\n"
        "  fedsynth site start"
    )


@commands.command()
def start(site_file: SiteFileOption = SITE_FILE) -> None:
    """Dial the hub and answer for approved studies, until stopped."""
    from fedsynth.home import only_one
    from fedsynth.network.cells import content_of, reply_with, running_cell
    from fedsynth.network.kits import certified_name
    from fedsynth.network.tickets import Desk
    from fedsynth.site.networked import NetworkedSite
    from fedsynth.site.site_file import SiteFile

    file = SiteFile.load(site_file)
    kit, desk = file.open_kit(), Desk(NetworkedSite(site_file, log_line).handle)
    log_line(f"Dialling {kit.network.host}:{kit.network.port} as {file.name}.")
    with (
        only_one(file.folder.path / "serving.lock", f"Site {file.name} is running already."),
        running_cell(
            certified_name(file.name),
            kit,
            serve=lambda message: reply_with(desk.serve(content_of(message))),
            on_peer=lambda _, joined: log_line("Joined the network." if joined else "Lost the hub. Dialling again."),
        ),
    ):
        import_module("fedsynth.site.local_check")  # Slow, so better now than in the first run.
        wait_until_stopped()


@commands.command()
def approve(
    study: StudyArgument,
    yes: Annotated[bool, Option("--yes", help="Do not ask: the roster's fingerprint has been compared.")] = False,
    site_file: SiteFileOption = SITE_FILE,
) -> None:
    """Check a study against this site's file and rows, and answer its runs from now on."""
    from fedsynth.privacy.accounting import Allowance, Guarantee
    from fedsynth.site.approvals import Approvals
    from fedsynth.site.networked import NetworkedSite
    from fedsynth.site.site_file import SiteFile
    from fedsynth.study.loading import Overrides, load_study

    file = SiteFile.load(site_file)
    approval, notes = NetworkedSite(site_file, console.print).review(load_study([study], Overrides()))
    terms, privacy = approval.terms, approval.terms.privacy
    runs = file.folder.ledger.runs_allowed(Allowance.of(terms))
    for note in notes:
        console.print(note, style="yellow")
    console.print(
        f"{terms.name} asks about: {', '.join(terms.modelled)}.\n"
        f"Each run: {Guarantee(epsilon=privacy.epsilon, delta=privacy.delta)}, for {privacy.unit_in_words}, with "
        f"{privacy.colluding_sites} colluding.\n"
        f"This site's cap allows {'any number of' if runs is None else runs} more runs.\n"
    )
    show_roster(approval.roster)
    approvals = Approvals(file.folder)
    if not yes and all(earlier.roster != approval.roster for earlier in approvals.all()):
        confirm("Has every other site read you the same roster fingerprint, by phone or in person?", abort=True)
    approvals.add(approval)
    console.print("Approved.")


@commands.command()
def withdraw(study: StudyArgument, site_file: SiteFileOption = SITE_FILE) -> None:
    """Stop answering for a study, and end its open runs. What they spent stays spent."""
    from fedsynth.site.networked import NetworkedSite
    from fedsynth.study.loading import Overrides, load_study

    name = load_study([study], Overrides()).name
    NetworkedSite(site_file, console.print).withdraw(name)
    console.print(f"This site no longer answers for {name}.")


@commands.command()
def log(site_file: SiteFileOption = SITE_FILE) -> None:
    """List everything computed from rows that has left this site."""
    from fedsynth.site.departures import departure
    from fedsynth.site.site_file import SiteFile

    ledger = SiteFile.load(site_file).folder.ledger
    for (study, run), entries in groupby(ledger.entries(), key=lambda entry: (entry.study, entry.run)):
        console.print(f"{study}, run {run}", style="bold")
        for left in map(departure, entries):
            people = "held out" if left.part == "holdout" else "trained on"
            cost = "Outside the guarantee." if left.share is None else f"{left.share:.1%} of their budget."
            console.print(f"  {left.time} UTC  {left.what}, of the people {people}. {left.content} {cost}")
    console.print(f"All runs together: {ledger.balance().spent}.")
