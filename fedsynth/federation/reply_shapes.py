"""Whether the arrays that sites send back fit the question."""

from collections.abc import Mapping

from fedsynth.errors import Refusal
from fedsynth.site import messages
from fedsynth.site.learners.catalogue import SplitGanLearner
from fedsynth.study.record import Record

# An average also carries the loss and the site's weight.
BESIDE_THE_WEIGHTS = 2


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
