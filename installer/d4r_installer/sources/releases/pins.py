"""Which of the vendors' files a release needs.

In order of authority: a pins file, the release's own install script, then the built-in table. A
`dll-pins.txt` has the last word, because the game enforces it.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, get_args

from d4r_base.errors import D4rError
from d4r_base.wording import printable
from d4r_installer.sources.downloads.pin import MIB, Pin
from d4r_installer.sources.releases.text import Read, as_digest, decode, parse_json, read_small_file
from d4r_installer.transaction.content import Digest
from d4r_runtime.kinds import Dialect, Kind, Role

Overrides = Mapping[Role, Mapping[str, str]]
"""For some roles, any of `url`, `sha256` and `archive_sha256`."""

DLL_PINS = "d4r/dll-pins.txt"
SCRIPTS = ("install.sh", "d4r/install.sh", "install.ps1", "install-dependencies.py", "install-dlss.ps1")
OVERRIDES_SCHEMA = 1
FULL_MODEL = "full"
"""Among frame generation's pins, the one that is no member of Streamline's zip."""

_ROLES: dict[str, Role] = {role: role for role in get_args(Role)}
_FIELDS = ("url", "sha256", "archive_sha256")


def _sdk_file(name: str, version: str, commit: str, mebibytes: int, sha256: Digest) -> Pin:
    url = f"https://raw.githubusercontent.com/NVIDIA/DLSS/{commit}/lib/Windows_x86_64/rel/{name}"
    licence = "https://github.com/NVIDIA/DLSS/blob/v310.9.1/LICENSE.txt"
    return Pin(name, sha256, url, mebibytes * MIB, licence, version)


def _driver_file(driver: str, version: str, mebibytes: int, archive: Digest, sha256: Digest) -> Pin:
    package = f"{driver}-desktop-win10-win11-64bit-international-dch-whql.exe"
    url = f"https://us.download.nvidia.com/Windows/{driver}/{package}"
    licence = "https://www.nvidia.com/en-us/drivers/nvidia-license/"
    return Pin(
        "_nvngx.dll", sha256, url, mebibytes * MIB, licence, version, "Display.Driver/_nvngx.dll", archive
    )


_SDK_310_7 = "a291cc7d2cc642a51566f3dfd5376f635cd1b284"
_SDK_310_9 = "374959484e79a640feaba44c93ac8cfb0a03f5b5"
_FIDELITYFX = "GPUOpen-LibrariesAndSDKs/FidelityFX-SDK"
_DENOISER = "amd_fidelityfx_denoiser_dx12.dll"

# fmt: off
_COMMON: dict[Role, Pin] = {
    "dlssd": _sdk_file("nvngx_dlssd.dll", "310.9.1", _SDK_310_9, 47,
                       "4bc7ea5fcb2f32cf86bc2cb072e8d2860914a0be511cbdcb2fc206c1d9d83b80"),
    "denoiser": Pin(_DENOISER, "48f1e5888ba6a0a3d59a98b9751e37c392b0f7b8c223d0082d5c1f40642879d3",
                    f"https://raw.githubusercontent.com/{_FIDELITYFX}/v2.3.0/Kits/FidelityFX/signedbin/{_DENOISER}",
                    14 * MIB, f"https://github.com/{_FIDELITYFX}/tree/v2.3.0", "1.2.0.2740"),
}
_BUILT_IN: dict[Dialect, dict[Role, Pin]] = {
    "shim": {
        "dlss": _sdk_file("nvngx_dlss.dll", "310.7.0", _SDK_310_7, 57,
                          "be6e434a94ca32499515eb62ca0e6c274526055d568d0426e4c652dcdfb6ee6e"),
        "ngx": _driver_file("596.36", "32.0.15.9636", 915,
                            "4a1793d2bc7792f43270fe8286ec381ae24409fe29049dbe1eb8530ed89e19cf",
                            "0e3423b3b7afa1019c7ecac053a8408df8e5d9d9d904434705c6aaeacec02fef"),
        **_COMMON,
    },
    "hip": {
        # This file's size is not published; its predecessor's stands in.
        "dlss": _sdk_file("nvngx_dlss.dll", "310.9.1", _SDK_310_9, 57,
                          "3975567b8943c53acce397f2b72380092f84f162d00b0d2c7d08a1025c563983"),
        "ngx": _driver_file("617.14", "32.0.16.1714", 945,
                            "63d3da5ed52547bf3fd86204bb9ea1455947b24e2aa2519f359126f9a6efe13f",
                            "66767018c36b3bab46398dade3adf173daa3730fda75965689ea848c9bc4e79b"),
        **_COMMON,
    },
}
_FULL_MODEL = _sdk_file("nvngx_dlssg.dll", "310.7.0", _SDK_310_7, 8,
                        "135eaf0733c1e37381a8c28abcf7a862404a54132b81787c04e35d09efc5e36f")
_STREAMLINE = "https://github.com/NVIDIA-RTX/Streamline"
_STREAMLINE_URL = f"{_STREAMLINE}/releases/download/v2.14.16/streamline-sdk-v2.14.16.zip"
_STREAMLINE_SHA256 = "32041e51db0cab709a271b72a352281b690c2abbd669a827809401a5dd23956b"
STREAMLINE_FILES = {
    "nvngx_dlssg.dll": "8d59d49b36410dd6b62fef2503a5871d347415bd85d943fa0848563a95dd50c7",
    "sl.interposer.dll": "b1d7395aebd7b9722841d64dcf7433680020b6a8e421f851c16d5ba0c2182edf",
    "sl.common.dll": "38eea3b4209afc455636ea372b5933d65fcc13becec6c84d101dcfc4d8648f75",
    "sl.dlss_g.dll": "3ed9538df724993bea8a050195a6a78b9c8c8a566d5b05ade477aab3c390e90f",
    "sl.reflex.dll": "443577e869352436ff7ec8f4d9c90418d3e95368436ce219261e0f4f07a38122",
    "sl.pcl.dll": "5698c38e722318681f215c9fe68e45b9bedd51378acc699d8eee26e961e57770",
}
# fmt: on

# A script's variables, in lower case and without underscores, so that one table serves bash and PowerShell.
_VARIABLES: dict[Role, dict[str, str]] = {
    "dlss": {"url": "dlssurl", "sha256": "dlsssha256"},
    "dlssd": {"url": "dlssdurl", "sha256": "dlssdsha256"},
    "ngx": {"url": "driverurl", "sha256": "ngxsha256", "archive_sha256": "driversha256"},
}
_ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:(?:readonly|export|declare[ \t]+-r)[ \t]+)?\$?(\w+)[ \t]*=[ \t]*"""
    r"""(?:'([^'\n]*)'|"([^"\n]*)"|([^\s;]*))""",
    re.MULTILINE,
)
_MEMBER_LIST = re.compile(r"^[ \t]*\$?SL_?FILES[ \t]*=[^({]*[({]([^)}]*)", re.MULTILINE | re.IGNORECASE)
_MEMBER = re.compile(r"""^[ \t]*["'](\w[\w.]*)["' \t=]+([^"'\s]*)""", re.MULTILINE)
_PLAIN_URL = re.compile(r"https?://[^\s$`\x00-\x1f\x7f-\x9f]+", re.IGNORECASE)


class AcceptedDll(NamedTuple):
    """One file that the game accepts."""

    sha256: Digest
    version: str
    validated: bool


def builtin_pins(kind: Kind) -> dict[Role, Pin]:
    """What a package of this kind needs, where it does not say."""
    return dict(_BUILT_IN[kind.dialect])


def known_pins() -> list[Pin]:
    """Every built-in pin."""
    tables = (*(pins.values() for pins in _BUILT_IN.values()), frame_generation_pins({}).values())
    return list(dict.fromkeys(pin for pins in tables for pin in pins))


def frame_generation_pins(scripts: Mapping[str, bytes]) -> dict[str, Pin]:
    """Streamline's files by name, and `FULL_MODEL`, for a package that has these install scripts."""
    text = "\n".join(map(decode, scripts.values()))
    values = _assignments(text)

    def stated(name: str, url: str, sha256: Digest) -> tuple[str, Digest]:
        """Our address is of no use for a file with another hash."""
        own = _digest(values.get(f"{name}sha256", sha256))
        return _as_url(values.get(f"{name}url")) or (url if own == sha256 else ""), own

    url, archive = stated("sl", _STREAMLINE_URL, _STREAMLINE_SHA256)
    listed = _MEMBER_LIST.search(text)
    members = STREAMLINE_FILES | dict(_MEMBER.findall(listed[1] if listed else ""))
    zipped = Pin(
        "", "", url, 276_016_170, f"{_STREAMLINE}/blob/main/license.txt", zip_title="Streamline's zip"
    )
    pins = {
        name: replace(
            zipped, name=name, sha256=_digest(sha256), member=f"bin/x64/{name}", archive_sha256=archive
        )
        for name, sha256 in members.items()
    }
    url, sha256 = stated("dlssg", _FULL_MODEL.url, _FULL_MODEL.sha256)
    return pins | {FULL_MODEL: replace(_FULL_MODEL, url=url, sha256=sha256, version="")}


def scripts_in(read: Read) -> dict[str, bytes]:
    """A package's install scripts, by path."""
    return {name: data for name in SCRIPTS if (data := read(name))}


def resolve_pins(kind: Kind, read: Read, overrides: Overrides, ini: bytes | None = None) -> dict[Role, Pin]:
    """The pins for a package, by its install scripts, its `dll-pins.txt` and its `d4r.ini`."""
    listing = read(DLL_PINS)
    rows = None if listing is None else parse_dll_pins(listing)
    pins, scripts = builtin_pins(kind), scripts_in(read)
    own = next(filter(None, (script_pins(data, name) for name, data in scripts.items())), {})
    # A package that is older than Ray Reconstruction has neither a pin nor a setting for it.
    has_settings = ini is None or b"[rayreconstruction]" in ini.lower()
    named = rows or own
    if "dlssd" not in named and (named or not has_settings):
        del pins["dlssd"]
        if not has_settings:
            del pins["denoiser"]
    for source in (own, overrides):
        pins = {role: _amended(pin, source.get(role, {})) for role, pin in pins.items()}
    if rows is None:
        return pins
    for role, pin in pins.items():
        if role != "denoiser":
            pins[role] = _among(rows.get(role, []), pin, chosen="sha256" in overrides.get(role, {}))
    return pins


def script_pins(data: bytes, name: str) -> Overrides:
    """The pins that an install script assigns. It is only read: nothing in it is run or expanded."""
    values = _assignments(decode(data))
    pins = {}
    for role, variables in _VARIABLES.items():
        fields = {field: values[variable] for field, variable in variables.items() if variable in values}
        if not _PLAIN_URL.fullmatch(fields.get("url", "")):
            fields.pop("url", None)  # the script computes it; the hash may still be a known one
        # A Python script may build a hash from parts. Its package lists the hashes in dll-pins.txt too.
        if "sha256" in fields and (as_digest(fields["sha256"]) or not name.endswith(".py")):
            pins[role] = _checked(fields, f"The {role} pin in the release's {name}", "Download it again.")
    return pins


def read_overrides(path: Path) -> Overrides:
    """A pins file, which names a mirror or other files."""
    remedy = 'Write it as {"schema": 1, "pins": {"dlss": {"url": "...", "sha256": "..."}}}.'
    document = parse_json(read_small_file(path), str(path), remedy)
    if not isinstance(document, dict) or not isinstance(document.get("pins"), dict):
        raise _invalid(f"{path} holds no pins.", remedy)
    if str(schema := document.get("schema", OVERRIDES_SCHEMA)) != str(OVERRIDES_SCHEMA):
        raise D4rError(
            f"{path} has schema {schema!r}, and this installer reads {OVERRIDES_SCHEMA}.",
            id="format.newer",
            remedy="Update d4r-suite.",
        )
    overrides = {}
    for name, fields in document["pins"].items():
        if name.lower() not in _ROLES:
            raise _invalid(f"{path} pins {name!r}, which is none of: {', '.join(_ROLES)}.", remedy)
        if not isinstance(fields, dict) or not fields or fields.keys() - _FIELDS:
            raise _invalid(
                f"The {name} pin in {path} must hold some of {', '.join(_FIELDS)}, and no more.", remedy
            )
        overrides[_ROLES[name.lower()]] = _checked(fields, f"The {name} pin in {path}", remedy)
    return overrides


def parse_dll_pins(data: bytes) -> dict[Role, list[AcceptedDll]]:
    """Read the file as the game does: one line that it cannot read turns DLSS off."""
    rows: dict[Role, list[AcceptedDll]] = {}
    for number, line in enumerate(data.split(b"\n"), 1):
        words = [word.decode(errors="replace") for word in line.split()]
        if not words or words[0].startswith("#"):
            continue
        digest = as_digest(words[1]) if len(words) >= 4 else None
        if not digest or words[0] not in _VARIABLES:
            marked = data.startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"))
            fault = (
                "starts with a byte order mark" if marked else "is not `dlss|dlssd|ngx SHA256 VERSION STATUS`"
            )
            raise D4rError(
                f"Line {number} of {DLL_PINS} {fault}, so the game would turn DLSS off.",
                id="pins.bad-line",
                remedy="Use the file as the release shipped it.",
            )
        rows.setdefault(_ROLES[words[0]], []).append(
            AcceptedDll(digest, printable(words[2]), words[3] == "validated")
        )
    return rows


def _assignments(script: str) -> dict[str, str]:
    values: dict[str, str] = {}
    for variable, *forms in _ASSIGNMENT.findall(script):
        values.setdefault(variable.replace("_", "").lower(), "".join(forms))
    return values


def _digest(text: str) -> Digest:
    return _checked({"sha256": text}, "A frame generation pin of the release", "Download it again.")["sha256"]


def _checked(fields: Mapping[str, object], what: str, remedy: str) -> dict[str, str]:
    checked = {}
    for field, value in fields.items():
        text = _as_url(value) if field == "url" else as_digest(value)
        if not text:
            wanted = "an HTTPS address" if field == "url" else "64 hexadecimal digits"
            raise _invalid(f"{what} has {field} {value!r:.100}, which is not {wanted}.", remedy)
        checked[field] = text
    return checked


def _as_url(value: object) -> str | None:
    return value.strip() if isinstance(value, str) and _PLAIN_URL.fullmatch(value.strip()) else None


def _amended(pin: Pin, fields: Mapping[str, str]) -> Pin:
    pin = _for_hash(pin, fields.get("sha256", pin.sha256))
    pin = replace(
        pin, url=fields.get("url", pin.url), archive_sha256=fields.get("archive_sha256", pin.archive_sha256)
    )
    # With no archive's hash, or the file's own in its place, the address serves the file itself.
    direct = pin.archive_sha256 in ("", pin.sha256)
    return (
        replace(pin, member="", archive_sha256="")
        if direct
        else replace(pin, member=f"Display.Driver/{pin.name}")
    )


def _for_hash(pin: Pin, sha256: Digest) -> Pin:
    """What is known about the file with this hash."""
    unknown = replace(pin, sha256=sha256, url="", version="", member="", archive_sha256="")
    return next((known for known in (pin, *known_pins()) if known.sha256 == sha256), unknown)


def _among(rows: Iterable[AcceptedDll], pin: Pin, chosen: bool) -> Pin:
    """The pin if the game accepts it. Otherwise the best row, preferring one whose source is known."""
    ranked = sorted(
        rows,
        key=lambda row: (row.sha256 != pin.sha256, not _for_hash(pin, row.sha256).url, not row.validated),
    )
    if not ranked:
        raise D4rError(
            f"{DLL_PINS} accepts no {pin.name}, so the game would turn DLSS off.",
            id="release.damaged",
            remedy="Download the release again.",
        )
    best, *others = ranked
    if chosen and best.sha256 != pin.sha256:
        raise D4rError(
            f"The pins file names a {pin.name} ({pin.sha256}) that the release's {DLL_PINS} does not list, "
            f"so the game would turn DLSS off.",
            id="pins.not-accepted",
            remedy=f"Pin {best.sha256}, version {best.version}.",
        )
    return replace(
        _for_hash(pin, best.sha256), version=best.version, also=tuple(row.sha256 for row in others)
    )


def _invalid(message: str, remedy: str) -> D4rError:
    return D4rError(message, id="pins.invalid", remedy=remedy)
