"""fedsynth network ..."""

import signal
from pathlib import Path
from threading import Event
from typing import Annotated

from typer import Argument, Option, Typer

from fedsynth.cli.display import console, log_line

commands = Typer(help="Set up and run the coordinator's side of a federation across machines.", no_args_is_help=True)


@commands.command()
def init(
    cards: Annotated[list[Path], Argument(metavar="CARD...", help="Each site's card, from `fedsynth site init`.")],
    host: Annotated[str, Option(help="The name or IPv4 address at which sites reach this machine.")] = "127.0.0.1",
    port: Annotated[int, Option(help="The one port that sites dial.")] = 8002,
    out: Annotated[Path, Option(help="Where the sites' kits go.")] = Path("kits"),
) -> None:
    """Make a kit for the coordinator and one for each site."""
    from fedsynth.network.kits import provision

    network = provision(cards, host, port, out)
    show_roster(network.roster)
    console.print(
        f"\nNext:\n  send each site its own folder in {out}, by a safe route: it holds a private key\n"
        "  fedsynth network start"
    )


@commands.command()
def start(
    listen: Annotated[str | None, Option(help="The address to listen on, if not the host given to `init`.")] = None,
) -> None:
    """Run the hub that sites dial, until it is stopped."""
    from fedsynth.network.hub import running_hub
    from fedsynth.network.kits import Kit

    kit = Kit.of_coordinator()
    with running_hub(kit, listen, lambda site, joined: log_line(f"{site} {'joined' if joined else 'left'}.")):
        network = kit.network
        log_line(f"Listening on {listen or network.host}:{network.port} for {', '.join(network.roster)}.")
        wait_until_stopped()


def show_roster(roster: dict[str, bytes]) -> None:
    from fedsynth.network.kits import fingerprint

    width = max(map(len, [*roster, "Roster"]))
    console.print(f"{'Roster':<{width}}    {fingerprint(roster)}", style="bold")
    for name, key in roster.items():
        console.print(f"  {name:<{width}}  {fingerprint({name: key})}")


def wait_until_stopped() -> None:
    """Ctrl-C ends the process at once, which is safe at any point. NVFlare's own way to stop can hang."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    Event().wait()
