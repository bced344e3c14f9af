"""The name under which the game loads d4r, and a game's fixes."""

from d4r_base.errors import UsageError
from d4r_base.paths import spellings
from d4r_installer.desired import mods
from d4r_installer.desired.draft import Draft
from d4r_installer.desired.package import no_source, released
from d4r_installer.games import proxies
from d4r_installer.games.known import fixes_for
from d4r_installer.sources.releases.membership import DEFAULT_PROXY
from d4r_installer.transaction import Keep, Put, Remove, Restore, from_file, hash_file


def choose_name(draft: Draft) -> None:
    """The player's choice, else the name that it has, else one that the game is known to load."""
    have, kind, asked = draft.have, draft.kind, draft.options.proxy_name
    current = have.renamed_proxy or have.choices.proxy or (draft.release and draft.release.proxy)
    if not (kind and current) or kind.addon:
        if asked:
            message = "This install has no OptiScaler of its own to rename."
            raise UsageError(message, id="proxy.none", remedy="Leave the proxy's name out.")
        draft.choices.proxy = None
        return
    name = current.lower()
    if asked:
        name, usable = f"{asked.lower().removesuffix('.dll')}.dll", proxies.usable_names(kind)
        if name not in usable:
            remedy = f"Use one of: {', '.join(usable)}."
            raise UsageError(f"d4r cannot load as {asked!r}.", id="proxy.bad-name", remedy=remedy)
    elif not have.choices.proxy and name == DEFAULT_PROXY:
        name = fixes_for(draft.game, kind).proxy or mods.optiscalers_name(draft) or name
    draft.choices.proxy = name
    mods.ask_about_rival(draft)


def place(draft: Draft) -> None:
    """If the release stays, mend or rename its proxy."""
    have = draft.have
    if have.package and not (draft.release or have.kind.addon):
        _mend(draft)


def apply_fixes(draft: Draft) -> None:
    """A fix's renames are repeated when a patch undoes them. Its settings are written once."""
    if not draft.kind:
        return
    fixes = fixes_for(draft.game, draft.kind)
    for old, new in fixes.renames.items():
        if path := draft.have.file(old):
            draft.want(old, Remove())
            draft.want(new, Put(from_file(path, hash_file(path))))
            mods.note_moved(draft, old, new)
            draft.summary += [] if draft.release else [f"Renamed {old} to {new}"]
    if draft.release:
        draft.summary += fixes.lines()
        draft.warnings += filter(None, [fixes.failure])
        if not draft.have.managed:
            draft.choices.optiscaler_keys |= fixes.optiscaler
            draft.advice += fixes.advice


def _mend(draft: Draft) -> None:
    have = draft.have
    old, new = have.proxy_name, draft.choices.proxy or (have.proxy.name if have.proxy else have.proxy_name)
    if isinstance(draft.files.get(new), Keep):  # another mod has the name, and stays
        return
    intact = next(filter(have.is_our_proxy, filter(None, (have.renamed_proxy, old, new))), None)
    if have.entry(old):
        if intact == old == new and len(spellings(have.folder, new)) < 2:
            return
    elif intact or (have.proxy and not have.expected(old)) or (have.managed and not have.expected(old)):
        return
    path = have.file(intact) if intact else None
    content = from_file(path, have.expected(old)) if path else released(draft, old)
    if not content:
        draft.cannot(no_source([old]))
        return
    if have.entry(old):
        draft.want(old, Restore())
    if have.renamed_proxy:
        draft.want(have.renamed_proxy, Remove(adopt=True))
    draft.put(new, content)
    draft.summary.append(f"OptiScaler is {new}" if intact else f"Restored {new}")
