"""What we remember of earlier signed releases: who signed them, and how new they were."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path

from d4r_base.errors import D4rError
from d4r_base.userdirs import data_dir
from d4r_installer.sources.releases.signing import PublicKey
from d4r_installer.sources.releases.suite_manifest import Verified
from d4r_installer.transaction.content import Digest

FORMAT = 1


@dataclass(frozen=True, slots=True)
class Trust:
    signer: PublicKey | None = None
    newest: dict[str, tuple[int, Digest]] = field(default_factory=dict)  # by platform and channel


def admit(known: Trust, release: Verified, *, trust_new_key: bool, allow_downgrade: bool) -> Trust:
    """What to remember after using this release. Raises if it must not be used."""
    if known.signer and release.signer != known.signer and not trust_new_key:
        state = f"signed by {release.signer.text}" if release.signer else "unsigned"
        raise D4rError(
            f"This release is {state}, but earlier ones were signed by {known.signer.text}. "
            "If its publisher confirms the change, add --trust-new-key."
        )
    if release.signer is None:
        return known  # anyone can write an unsigned sequence number

    manifest = release.manifest
    line = f"{manifest.platform}/{manifest.channel}"
    newest = known.newest if release.signer == known.signer else {}
    offered = (manifest.sequence, release.digest)
    seen = newest.get(line, offered)
    if offered == seen or manifest.sequence > seen[0]:
        return Trust(release.signer, {**newest, line: offered})
    if allow_downgrade:
        return known  # the floor never sinks
    relation = "is older than" if manifest.sequence < seen[0] else "differs from"
    raise D4rError(
        f"This release (sequence {manifest.sequence}) {relation} one used before (sequence {seen[0]}). "
        "Use a newer release, or add --allow-downgrade."
    )


def check_trust(release: Verified, *, trust_new_key: bool, allow_downgrade: bool, remember: bool) -> None:
    """Admit a release against the user's record, which outlives every undo and uninstall."""
    path = data_dir() / "signer.json"

    def decide() -> Trust | None:
        known = _load(path)
        trust = admit(known, release, trust_new_key=trust_new_key, allow_downgrade=allow_downgrade)
        return None if trust == known else trust

    if decide() is None or not remember:
        return
    from filelock import FileLock

    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        # Again, in case another installer has just raised the floor.
        if trust := decide():
            _save(path, trust)


def _load(path: Path) -> Trust:
    try:
        fields = json.loads(path.read_bytes())
        if fields["format"] > FORMAT:
            raise D4rError(f"{path} was written by a newer d4r-suite. Use that one.")
        newest = {line: (int(row["sequence"]), row["manifest"]) for line, row in fields["newest"].items()}
        return Trust(PublicKey.parse(fields["signer"].encode(), f"The signer in {path}"), newest)
    except FileNotFoundError:
        return Trust()
    except (ValueError, KeyError, TypeError, AttributeError):
        raise D4rError(f"{path} is damaged. Delete it to forget who signed earlier releases.") from None


def _save(path: Path, trust: Trust) -> None:
    newest = {
        line: {"sequence": number, "manifest": digest} for line, (number, digest) in trust.newest.items()
    }
    fields = {"format": FORMAT, "signer": trust.signer and trust.signer.text, "newest": newest}
    draft = path.with_suffix(".new")
    with draft.open("w", encoding="utf-8") as file:
        json.dump(fields, file, indent=2)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
