"""What sites send back: parsed, and checked against the question."""

from collections.abc import Mapping
from typing import TypeVar, cast

from pydantic import ValidationError

from fedsynth.errors import CapReached, KeysNeeded, Refusal, printable
from fedsynth.site import messages
from fedsynth.site.learners.catalogue import SplitGanLearner
from fedsynth.study.record import Record

R = TypeVar("R", bound=Record)

SENSELESS = messages.Refused(reason="Its reply made no sense.")
LONGEST_REASON = 2000
# An average also carries the loss and the site's weight.
BESIDE_THE_WEIGHTS = 2


def replies_of(kind: type[R], replies: Mapping[str, bytes]) -> dict[str, R]:
    """One refusal stops the round: it never goes on with fewer sites, and so with less noise."""
    parsed = {site: _parsed(reply) for site, reply in replies.items()}
    refusals = {
        site: reply if isinstance(reply, messages.Refused) else SENSELESS
        for site, reply in parsed.items()
        if not isinstance(reply, kind)
    }
    if refusals:
        causes = {refused.cause for refused in refusals.values()}
        error = next((error for error in (CapReached, KeysNeeded) if error.__name__ in causes), Refusal)
        reasons = {site: printable(refused.reason, LONGEST_REASON) for site, refused in refusals.items()}
        raise error("\n".join(f"Site {site} refused. {reason}" for site, reason in reasons.items()))
    return cast(dict[str, R], parsed)


def _parsed(reply: bytes) -> messages.Reply:
    try:
        return messages.REPLIES.validate_json(reply)
    except ValidationError:
        return SENSELESS


def require_fitting(question: Record, replies: Mapping[str, Record]) -> None:
    """Checked before a reply is journalled, so that the run can be resumed once the site is mended."""
    shapes: dict[str, tuple[int, ...]] = {}
    for site, reply in replies.items():
        if isinstance(reply, messages.MaskedShare):
            shapes[site] = reply.words.shape
        elif isinstance(reply, messages.Trained) and _all_send_alike(question):
            shapes[site] = (*reply.values.shape, *reply.counts.shape)
    if (length := _length(question)) is None and len(set(shapes.values())) > 1:
        raise Refusal("The sites sent arrays of different sizes. Check that all run the same version of fedsynth.")
    if length is not None and (odd := [site for site, shape in shapes.items() if shape != (length,)]):
        raise Refusal(f"Site {', '.join(odd)} sent an array of the wrong size. Check its version of fedsynth.")


def _all_send_alike(question: Record) -> bool:
    if not isinstance(question, messages.AskRound):
        return False
    return question.only is None and not isinstance(question.learner, SplitGanLearner)


def _length(question: Record) -> int | None:
    match question:
        case messages.AskSum():
            return question.query.entries
        case messages.AskRound(inputs={"shared": shared}) if question.site_noise or question.averaged:
            return len(shared) + (0 if question.site_noise else BESIDE_THE_WEIGHTS)
    return None
