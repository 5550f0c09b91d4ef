"""Text and names as people save them."""

import unicodedata

import charset_normalizer


def decode_text(data: bytes) -> str:
    """Text from any common encoding, with no byte-order mark and with Unix line ends."""
    match = charset_normalizer.from_bytes(
        data,
        cp_isolation=["ascii", "utf_8", "utf_16", "utf_32", "cp1252", "latin_1"],
        threshold=1.0,
    ).best()
    return str(match or "").replace("\r\n", "\n").replace("\r", "\n")


def fold(name: str) -> str:
    """One spelling for names that differ only in case, or in how their accents are encoded."""
    return unicodedata.normalize("NFKC", name).casefold()
