"""What a column's name alone says about it. Names are public, so this costs no privacy."""

import re

from fedsynth.study.columns import Column, DroppedColumn, IdColumn, UnknownColumn

_WHO = "patient|pat|person|subject|participant|respondent|customer|client|user|member"
_WHAT = "case|record|encounter|row|visit|admission|study|nhs|insurance"
_NUMBER = "id|nbr|no|nr|num|number|key|code"
_ID = re.compile(
    f"id|pid|uid|uuid|guid|mrn|ssn|usubjid|subjid|patient|({_WHO}) ?({_NUMBER})|({_WHAT}) ?(id|key)|nhs ?(no|number)"
)
_PERSONAL = re.compile(
    f"(({_WHO}|first|last|full|given|family|middle|sur|fore) ?)?name|e ?mail( address)?"
    "|(tele)?phone( number)?|(street |home )?address|notes|comments?|remarks|free text"
)


def words(name: str) -> str:
    """`patientID` and `Patient_Id` both become "patient id"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def column_by_name(name: str) -> Column:
    """The declaration of a column that the study does not mention. The whole name must match."""
    if _ID.fullmatch(words(name)):
        return IdColumn()
    return DroppedColumn() if _PERSONAL.fullmatch(words(name)) else UnknownColumn()


def ends_like_id(name: str) -> bool:
    return re.search(f"(^| )({_WHO}|id|nbr|nr|no|key)$", words(name)) is not None
