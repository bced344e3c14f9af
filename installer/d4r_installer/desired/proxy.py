"""The name under which the game loads d4r, what becomes of another mod that has it, and a game's fixes."""

from dataclasses import replace

from d4r_base.errors import D4rError, UsageError
from d4r_base.paths import find, spellings
from d4r_installer.desired.draft import Draft
from d4r_installer.desired.options import Options
from d4r_installer.desired.package import no_source, released
from d4r_installer.games import proxies
from d4r_installer.games.known import fixes_for
from d4r_installer.sources.releases.membership import DEFAULT_PROXY
from d4r_installer.transaction import Put, Remove, Restore, from_bytes, from_file, hash_content, hash_file
from d4r_runtime.kinds import Kind


def choose_name(draft: Draft) -> None:
    """The player's choice, else the name that it has, else the one that the game is known to need."""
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
        name = fixes_for(draft.game, kind).proxy or name
    draft.choices.proxy = name
    choose = None if draft.options.other_proxy or draft.repairs else draft.player.choose
    if choose and (rival := _rival(draft)):
        ways = _ways_round(rival, draft, kind)
        draft.options = list(ways.values())[
            choose(f"{rival.path} belongs to {rival.description}.", list(ways))
        ]
        choose_name(draft)


def place(draft: Draft) -> None:
    """Deal with the other proxies. If the release stays, mend or rename ours."""
    have, name = draft.have, draft.choices.proxy
    if draft.release and name:
        for other in proxies.proxies(have.folder):
            if not draft.wants(other.name):
                draft.facts.append(f"Left alone: {other.path.name}, which belongs to {other.description}")
    if (rival := _rival(draft)) and not _make_room(rival, draft):
        return
    if not draft.release and have.package and not have.kind.addon:
        _mend(draft)


def apply_fixes(draft: Draft) -> None:
    """A fix's renames are repeated when a patch undoes them. Its settings are written once."""
    if not draft.kind:
        return
    fixes = fixes_for(draft.game, draft.kind)
    for old, new in fixes.renames.items():
        if (path := find(draft.game.folder, old)) and path.is_file():
            draft.want(old, Remove())
            draft.want(new, Put(from_file(path, hash_file(path))))
            _note_moved(draft, old, new)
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


def _rival(draft: Draft) -> proxies.Proxy | None:
    """Someone else's DLL under the name that we are about to write."""
    have, release = draft.have, draft.release
    name = draft.choices.proxy
    if not name and have.package and not have.kind.addon and not release and not have.proxy:
        name = have.proxy_name
    path = find(have.folder, name) if name else None
    if not (name and path and path.is_file()) or name in draft.taken_over or have.is_our_proxy(name):
        return None
    content = release.find(release.proxy) if release and release.proxy else None
    if content and hash_content(content) == have.digest(name):
        return None
    rival = proxies.Proxy(path, proxies.owner_of(path))
    damaged = not release and name == have.proxy_name and rival.owner in (None, proxies.OPTISCALER)
    return None if damaged else rival


def _ways_round(rival: proxies.Proxy, draft: Draft, kind: Kind) -> dict[str, Options]:
    options, free = draft.options, proxies.free_names(draft.game.folder, kind)
    ways = {f"Keep it, and install d4r as {name}": replace(options, proxy_name=name) for name in free[:2]}
    if proxies.chain_for(rival):
        ways[f"Have d4r load {rival.description} too"] = replace(options, other_proxy="chain")
    ways["Replace it; uninstalling d4r brings it back"] = replace(options, other_proxy="replace")
    return ways


def _make_room(rival: proxies.Proxy, draft: Draft) -> bool:
    assert draft.kind
    way, chain, folder = draft.options.other_proxy, proxies.chain_for(rival), draft.game.folder
    replacing = f"{rival.path.name} belongs to {rival.description}. d4r replaces it and keeps a backup."
    if way == "chain" and chain:
        for old, new in chain.renames.items():
            draft.want(new, Put(from_file(folder / old, hash_file(folder / old))))
            draft.summary.append(f"Chain loading: d4r loads {rival.description} as {new}")
        for name in chain.creates:
            draft.want(name, Put(from_bytes(b"")))
        draft.choices.optiscaler_keys |= chain.optiscaler
        _note_moved(draft, *chain.renames.values(), *chain.creates)
    elif way == "replace":
        draft.warnings.append(replacing)
    elif not way and rival.owner in (None, proxies.OPTISCALER):
        # Nothing that we can name stops working, so a plain yes is enough.
        draft.warnings.append(replacing)
        draft.questions.append(f"Replace {rival.path}")
    else:
        ways = [f"load d4r as {name}" for name in proxies.free_names(folder, draft.kind)[:1]]
        ways += ["have d4r load that mod too"] * bool(chain) + ["replace it, with a backup"]
        message, remedy = f"{rival.path} belongs to {rival.description}.", f"You can {', or '.join(ways)}."
        draft.cannot(D4rError(message, id="proxy.taken", remedy=remedy))
        return False
    return True


def _note_moved(draft: Draft, *names: str) -> None:
    draft.choices.moved = list(dict.fromkeys([*draft.choices.moved, *names]))
