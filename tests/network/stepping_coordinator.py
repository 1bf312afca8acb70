"""Runs a study to its end, resuming as often as needed, and pauses before each round.

It prints one line for each event and waits for a line in return. Each attempt is a forked process,
so that it can be killed without paying for the imports again.
"""

import json
import multiprocessing
import os
import signal
import sys
from pathlib import Path

from fedsynth.federation.networked import NetworkedSites
from fedsynth.federation.run_folder import RunFolder
from fedsynth.tasks.orchestration import prefect_server


def pause(event):
    print(f"EVENT {event}".replace("\n", " "), flush=True)
    return os.read(0, 100).decode().strip()


def stepping(exchange):
    def paused(sites, message):
        content = json.loads(message)
        # A question for scores takes a new number in each attempt.
        order = pause(f"round {content['kind']} {'' if content['kind'] == 'scores' else content.get('sequence', '')}")
        if order == "die before":
            os.kill(os.getpid(), signal.SIGKILL)
        replies = exchange(sites, message)
        if order == "die after":
            os.kill(os.getpid(), signal.SIGKILL)
        return replies

    return paused


def attempt(out):
    try:
        synthesise([Path(sys.argv[2])], out, resume=RunFolder(out).record() is not None)
    except Exception as error:
        order = pause(f"stopped {type(error).__name__}: {error}")
        os._exit(0 if order == "give up" else 1)
    os._exit(0)


with prefect_server():
    import torch  # noqa: F401

    from fedsynth.flows.synthesis import synthesise

    NetworkedSites.exchange = stepping(NetworkedSites.exchange)
    for _ in range(200):
        process = multiprocessing.get_context("fork").Process(target=attempt, args=[Path(sys.argv[1])])
        process.start()
        process.join()
        if process.exitcode == 0:
            break
sys.exit(process.exitcode)
