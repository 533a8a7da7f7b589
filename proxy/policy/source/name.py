"""What a name may be. It stands apart so that `firescreen key` need not load the language."""


def checked_name(text: str) -> str:
    if not text or not text.isprintable() or len(text) > 200:
        raise ValueError("is not a name; use 1 to 200 printable characters")
    return text
