"""JSON strings in every spelling that an upstream may choose."""

_SPELLINGS = [
    *"au dé東🚀\x7f\u2028/",
    *(f"\\{each}" for each in '"\\/bfnrt'),
    *(f"\\u{each}" for each in ("0000", "001f", "0022", "005C", "00e9", "6771", "FFFF")),
    "\\ud83d\\ude80",
    "\\uD83D\\uDE80",
    "\\\\ud83d",
]


def spelled_string(random, length):
    """Each draws on a few spellings, so that there are long runs of every one."""
    few = random.sample(_SPELLINGS, random.choice([1, 2, 4, len(_SPELLINGS)]))
    return f'"{"".join(random.choices(few, k=length))}"'
