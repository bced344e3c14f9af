"""Pins come from the release as text, from the built-in table, or from a pins file."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from d4r_base.errors import D4rError
from d4r_installer.sources.releases.pins import builtin_pins, parse_dll_pins, read_overrides, script_pins
from d4r_installer.sources.releases.release import open_release
from d4r_runtime.kinds import KINDS
from support.errors import refused
from support.packages import early_files, make_package
from support.vendor import DLLS, sha256

HASH, OTHER = "ab" * 32, "cd" * 32
SHIM, HIP = builtin_pins(KINDS["L"]), builtin_pins(KINDS["WH"])


def pins_of(tmp_path, kind, overrides=None, **options):
    path = make_package(tmp_path / "r.zip", kind, targets=[], **options)
    with open_release(path, read_overrides(overrides) if overrides else {}) as release:
        return release.pins


def dll_pins(*rows):
    return {"d4r/dll-pins.txt": "".join(f"{row}\r\n" for row in rows).encode()}


def pins_file(tmp_path, document):
    (tmp_path / "pins.json").write_text(json.dumps(document))
    return tmp_path / "pins.json"


@pytest.mark.parametrize("kind", ["L", "A", "WN"])
def test_a_releases_own_pins_win(tmp_path, vendor, cache, kind):
    pins = dict(pins_of(tmp_path, kind, vendor=vendor))
    assert pins.pop("denoiser") == SHIM["denoiser"]
    assert all(pin.url.startswith(vendor.url("")) for pin in pins.values())
    assert {role: file.read() for role, file in cache.fetch(pins).items()} == {
        role: DLLS[role] for role in pins
    }


@pytest.mark.parametrize("kind", KINDS)
def test_a_pins_file_names_a_mirror_for_any_kind(tmp_path, vendor, kind):
    pins = pins_of(tmp_path, kind, vendor.pins_file(tmp_path))
    for role in DLLS:
        wanted = vendor.pin(role)
        assert replace(pins[role], size=wanted.size, licence=wanted.licence, version="") == wanted


def test_a_mirror_alone_keeps_the_hash(tmp_path, vendor):
    mirror = pins_file(tmp_path, {"schema": "1", "pins": {"NGX": {"url": vendor.url("driver")}}})
    assert pins_of(tmp_path, "L", mirror)["ngx"] == replace(SHIM["ngx"], url=vendor.url("driver"))


def test_the_built_in_pins_follow_the_kind_and_not_the_system(tmp_path):
    assert pins_of(tmp_path, "WN") == SHIM
    assert [pins[role].version for pins in (SHIM, HIP) for role in ("dlss", "ngx")] == [
        "310.7.0",
        "32.0.15.9636",
        "310.9.1",
        "32.0.16.1714",
    ]


def test_a_bundled_dll_is_not_downloaded(tmp_path):
    bundled = {"d4r/nvngx_dlss.dll": b"x", "d4r/ngx/_nvngx.dll": b"x"}
    assert list(pins_of(tmp_path, "L", files=bundled)) == ["dlssd", "denoiser"]


def test_the_first_install_script_needs_no_ray_reconstruction_dll(tmp_path):
    script = f"DLSS_SHA256={SHIM['dlss'].sha256}\nNGX_SHA256={SHIM['ngx'].sha256}\n".encode()
    assert pins_of(tmp_path, "L", files={"install.sh": script}) == {
        role: SHIM[role] for role in SHIM.keys() - {"dlssd"}
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "DLSS_URL={url}\nDLSS_SHA256={hash}\n",
        '# DLSS_SHA256=old\r\n  readonly DLSS_URL="{url}" # why\r\nexport DLSS_SHA256={HASH};\r\n',
        "$DlssUrl    = '{url}'\r\n$dlsssha256='{HASH}'",
    ],
)
def test_a_script_is_read_however_it_is_written(text, encoding):
    url = "https://localhost/a?b=1&c=2"
    data = text.format(url=url, hash=HASH, HASH=HASH.upper()).encode(encoding)
    assert script_pins(data, "install.sh") == {"dlss": {"url": url, "sha256": HASH}}


def test_nothing_in_a_script_is_run_or_expanded(tmp_path):
    script = (
        f'touch {tmp_path}/ran\nDLSS_URL="https://localhost/$(touch {tmp_path}/ran)"\nDLSS_SHA256={HASH}\n'
    )
    pin = pins_of(tmp_path, "L", files={"install.sh": script.encode()})["dlss"]
    assert (pin.sha256, pin.url) == (HASH, "")
    assert not (tmp_path / "ran").exists()


def test_a_malformed_hash_is_not_replaced_by_the_built_in_one(tmp_path):
    with refused("pins.invalid", r"dlss pin in the release's install\.sh has sha256 'abc'"):
        pins_of(tmp_path, "L", files={"install.sh": b"DLSS_SHA256=abc\n"})


def test_dll_pins_accepts_other_files_beside_the_built_in_ones(tmp_path):
    rows = [f"dlss {HASH} 310.7.0 unvalidated"]
    rows += [f"{role}\t{HIP[role].sha256.upper()}  {HIP[role].version} validated" for role in ("dlss", "ngx")]
    pins = pins_of(tmp_path, "WH", files=dll_pins(*rows))
    assert pins == {
        "dlss": replace(HIP["dlss"], also=(HASH,)),
        "ngx": HIP["ngx"],
        "denoiser": HIP["denoiser"],
    }


def test_a_file_that_dll_pins_does_not_list_is_never_fetched(tmp_path):
    rows = [f"dlss {OTHER} 311.0 trial", f"dlss {HASH} 311.1 validated", f"ngx {SHIM['ngx'].sha256} 32 trial"]
    pins = pins_of(tmp_path, "WH", files=dll_pins(*rows))
    assert pins["dlss"] == replace(HIP["dlss"], sha256=HASH, url="", version="311.1", also=(OTHER,))
    assert pins["ngx"].url == SHIM["ngx"].url
    with refused("pins.not-accepted"):
        pins_of(tmp_path, "WH", pins_file(tmp_path, {"pins": {"dlss": {"sha256": sha256(b"x")}}}))
    with refused("release.damaged", r"accepts no _nvngx\.dll"):
        pins_of(tmp_path, "WH", files=dll_pins(rows[0]))


@pytest.mark.parametrize(
    "line", [f"dlss {HASH} 310", f"DLSS {HASH} 310 validated", "dlss abc 310 validated", "\ufeff# pins"]
)
def test_a_line_that_would_turn_dlss_off_is_refused(line):
    with refused("pins.bad-line", r"Line 2 of d4r/dll-pins\.txt"):
        parse_dll_pins(f"# pins\n{line}\n".encode())


@pytest.mark.parametrize(
    ("document", "id", "cause"),
    [
        ([], "pins.invalid", "holds no pins"),
        ({"schema": 2, "pins": {}}, "format.newer", "has schema 2"),
        ({"pins": {"dls": {"sha256": HASH}}}, "pins.invalid", "none of: dlss"),
        ({"pins": {"dlss": {"sha": HASH}}}, "pins.invalid", "some of url"),
        ({"pins": {"dlss": {"sha256": 5}}}, "pins.invalid", "64 hexadecimal"),
        ({"pins": {"dlss": {"url": "mirror/dlss.dll"}}}, "pins.invalid", "an HTTPS address"),
    ],
)
def test_a_bad_pins_file_is_refused(tmp_path, document, id, cause):
    with refused(id, cause):
        read_overrides(pins_file(tmp_path, document))


@given(
    st.lists(st.sampled_from(["dlss", "DLSS_SHA256", "$NgxSha256", HASH, *" \t\r\n#='\"\ufeff1"])).map(
        "".join
    )
)
def test_any_text_gives_well_formed_pins_or_a_clear_error(text):
    try:
        digests = [fields["sha256"] for fields in script_pins(text.encode(), "install.sh").values()]
        digests += [row.sha256 for rows in parse_dll_pins(text.encode()).values() for row in rows]
    except D4rError:
        return
    assert set(digests) <= {HASH}


@pytest.mark.parametrize(("bundled", "roles"), [(True, set()), (False, {"dlss", "ngx"})])
def test_a_release_from_before_ray_reconstruction_pins_no_denoiser(tmp_path, bundled, roles):
    path = make_package(tmp_path / "r.zip", version="0.1.3", targets=[], tamper=early_files("0.1.3", bundled))
    with open_release(path) as release:
        assert set(release.pins) == roles
