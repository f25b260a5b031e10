"""The words in the name of a table or a column."""

import re

_IRREGULAR = {"people": "person", "children": "child", "men": "man", "women": "woman", "indices": "index"}
_SAME_IN_THE_SINGULAR = ("ss", "us", "is", "series", "species", "news", "ics", "gas", "has", "was", "alias")
_ENDING_IN_IE = ("movies", "cookies", "calories", "zombies")


def words(name: str) -> list[str]:
    """`SupportRepID`, `support_rep_id` and `Support rep ID` all give support, rep, id."""
    spaced = re.sub(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[^\W\d])(?=\d)", " ", name)
    return "".join(c if f"a{c}".isidentifier() and c != "_" else " " for c in spaced).lower().split()


def singular(word: str) -> str:
    """The singular of an English noun in lower case. Other words come back as they are, or nearly."""
    if word in _IRREGULAR:
        return _IRREGULAR[word]
    if len(word) < 3 or word.endswith(_SAME_IN_THE_SINGULAR):
        return word
    if word.endswith("ies") and len(word) > 4 and word not in _ENDING_IN_IE:
        return word[:-3] + "y"
    if word.endswith(("sses", "xes", "ches", "shes", "tuses", "puses", "buses")):
        return word[:-2]
    return word.removesuffix("s")
