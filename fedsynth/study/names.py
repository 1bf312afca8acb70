"""What a column's name alone says about it. Names are public, so this costs no privacy."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from fedsynth.study.columns import Column, DroppedColumn, IdColumn, UnknownColumn

_WHO = "patient|pat|person|subject|participant|respondent|customer|client|user|member"
_WHAT = "case|record|encounter|row|visit|admission|study|nhs|insurance"
_NUMBER = "id|nbr|no|nr|num|number|key|code"
_ID = re.compile(
    "id|pid|uid|uuid|guid|mrn|ssn|seqn|usubjid|subjid|patient|(patienten|fall|versicherten) ?(id|nr|nummer)"
    f"|({_WHO}) ?({_NUMBER})|({_WHAT}) ?(id|key)|(nhs|medical ?record|social ?security|passport) ?(no|number)"
)
_WHOSE = f"{_WHO}|pt|patienten|doctor|physician|clinician|nurse|gp|mother|father|spouse|kin|contact|emergency ?contact"
_NAME = (
    "((first|last|full|given|family|middle|maiden|nick|sur|fore|f|l|vor|nach|familien|geburts) ?)?names?"
    "|initials|nom|pr[eé]nom|nombre|apellidos?|nome|cognome|(voor|achter)?naam|imi[eę]|nazwisko"
)
_CONTACT = (
    "e ?mail( ?(address|adresse))?|((tele|mobile |cell |home )?phone|tel|telefon|fax)( ?(number|no|nummer))?"
    "|mobile ?(number|no)|(street |home |postal |ip )?address( ?(line )?[0-9])?|street|adresse|anschrift|strasse"
)
_TEXT = (
    "((clinical|clinic|discharge|nursing|progress) ?)?notes|(clinical|discharge|nursing|progress) ?(note|summary)"
    "|comments?|remarks|free ?text|narrative|freitext|bemerkung(en)?|kommentar|notizen"
)
_PERSONAL = re.compile(f"(({_WHOSE})( ?s)? ?)?({_NAME}|{_CONTACT}|{_TEXT})|next of kin")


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


def names_a_person(name: str) -> bool:
    return re.search(f"{_WHO}|subj|mrn|ssn|nhs|pid", words(name)) is not None


def respelled(names: Sequence[str], known: Iterable[str]) -> list[str]:
    """Each name as it is `known`, where only letter case or the kind of gap between words differs."""
    spellings = dict.fromkeys(known)
    taken = set(names)
    by_key = {_key(name): name for name in reversed(spellings) if name not in taken}
    return [name if name in spellings else by_key.pop(_key(name), name) for name in names]


def _key(name: str) -> str:
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).casefold())
