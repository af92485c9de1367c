"""Recognition of the licences that permit passing on converted data. Any other licence is assumed to forbid it."""

import re

_CREATIVE_COMMONS = re.compile(r"cc-by(?P<terms>(?:-nc)?(?:-sa)?)(?:-(?P<version>[1-4]\.0|2\.5))?")
_SPDX_IDENTIFIERS = (
    *("CC0-1.0", "PDDL-1.0", "ODC-By-1.0", "ODbL-1.0", "CDLA-Permissive-1.0", "CDLA-Sharing-1.0", "Unlicense"),
    *("MIT", "Apache-2.0", "BSD-2-Clause", "BSD-3-Clause", "MPL-2.0", "GPL-2.0", "GPL-3.0", "LGPL-2.1", "LGPL-3.0"),
)
_IDENTIFIERS_BY_KEY = {identifier.lower(): identifier for identifier in _SPDX_IDENTIFIERS} | {"cc0": "CC0-1.0"}
_PUBLIC_DOMAIN = re.compile(r"public-domain(?:-by-the-ncbi's-notice)?")  # the longer form is that of an importer
_ABBREVIATIONS = {
    "creative-?commons": "cc",
    "attribution": "by",
    "non-?commercial": "nc",
    "share-?alike": "sa",
    "-(?:international|universal|licen[cs]e|version)": "",
}


def find_spdx_identifier(licence: str) -> str | None:
    """Return the SPDX identifier of `licence` if the whole text names one version of an open licence, or None."""
    key = _normalize_licence(licence)
    if (match := _CREATIVE_COMMONS.fullmatch(key)) and match["version"]:
        return key.upper()
    return _IDENTIFIERS_BY_KEY.get(key)


def permits_redistribution(licence: str) -> bool:
    """Return whether `licence` is an open licence without further conditions. NoDerivatives forbids the conversion."""
    key = _normalize_licence(licence)
    return bool(key in _IDENTIFIERS_BY_KEY or _CREATIVE_COMMONS.fullmatch(key) or _PUBLIC_DOMAIN.fullmatch(key))


def _normalize_licence(licence: str) -> str:
    key = re.sub(r"[\s,_-]+", "-", licence.strip().rstrip(".").lower())
    for pattern, abbreviation in _ABBREVIATIONS.items():
        key = re.sub(pattern, abbreviation, key)
    return key
