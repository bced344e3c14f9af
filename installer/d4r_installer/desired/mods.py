"""What becomes of the other mods in a game. None is lost, and none is loaded twice."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from d4r_base.errors import D4rError
from d4r_base.paths import find
from d4r_installer.desired.draft import Draft
from d4r_installer.games import proxies
from d4r_installer.games.proxies import CHAINS, OPTISCALER, Proxy
from d4r_installer.transaction import Digest, Keep, Put, Remove, Restore, from_bytes, from_file, hash_content

_DIRECT3D = "d3d12.dll"


class Way(NamedTuple):
    """A way past another mod that works in this game, and the options that take it."""

    words: str
    proxy_name: str | None = None
    other_proxy: Literal["chain", "replace"] | None = None


class ProxyTaken(D4rError):
    """Another mod has a name that d4r needs."""

    id = "proxy.taken"

    def __init__(self, rival: Proxy, ways: Sequence[Way]) -> None:
        steps = [way.words[0].lower() + way.words[1:] for way in ways]
        remedy = f"You can {'; or '.join(steps)}." if steps else "Take the link out of the game's folder."
        super().__init__(_belongs(rival), remedy=remedy)
        self.ways = ways


def optiscalers_name(draft: Draft) -> str | None:
    """The name of the player's own OptiScaler. The game loads that one, so ours takes its place."""
    assert draft.kind
    usable = set(proxies.usable_names(draft.kind)) - {_DIRECT3D}
    return next((mod.name for mod in _others(draft) if mod.owner == OPTISCALER and mod.name in usable), None)


def ask_about_rival(draft: Draft) -> None:
    """Let the player settle a clash over a name, which may give the proxy another."""
    choose = draft.player.choose
    if not choose or draft.options.other_proxy or draft.repairs:
        return
    for rival in _rivals(draft):
        ways = _ways(rival, draft)
        if len(ways) > 1 and not _is_chained(rival.owner, draft):
            way = ways[choose(_belongs(rival), [way.words for way in ways])]
            draft.choices.proxy = way.proxy_name or draft.choices.proxy
            draft.options = replace(draft.options, other_proxy=way.other_proxy)
            if way.other_proxy:
                return


def make_room(draft: Draft) -> None:
    """Move other mods out of d4r's way, as the player has chosen."""
    rivals = list(_rivals(draft))
    beside = [mod for mod in _others(draft) if mod not in rivals]
    for owner in CHAINS:
        if _is_chained(owner, draft) and _loads_by_itself(owner, beside, draft):
            _unchain(owner, draft)
    for rival in rivals:
        _move(rival, draft)
    if draft.options.other_proxy and not rivals:
        _say_why_unmoved(beside, draft)
    if draft.release and draft.choices.proxy:
        for mod in beside:
            if not draft.wants(mod.name):
                draft.facts.append(f"Left alone: {mod.path.name}, which belongs to {mod.description}")


def note_moved(draft: Draft, *names: str) -> None:
    """These stay as they are when a new release comes."""
    draft.choices.moved = list(dict.fromkeys([*draft.choices.moved, *names]))


def _say_why_unmoved(beside: Sequence[Proxy], draft: Draft) -> None:
    """The player asked to chain or replace a mod, but d4r has another name than any."""
    name = _proxy_name(draft)
    usable = proxies.usable_names(draft.kind) if name and draft.kind else ()
    draft.warnings += [
        f"{mod.path.name}, which belongs to {mod.description}, stays as it is, because d4r loads as {name}. "
        f"To {draft.options.other_proxy} it, also give d4r the name {mod.name}."
        for mod in beside
        if mod.name in usable and (mod.owner in CHAINS or draft.options.other_proxy == "replace")
    ]


def _others(draft: Draft) -> Iterator[Proxy]:
    """The libraries that the game loads by their names, less d4r's own."""
    have = draft.have
    for name in proxies.LOADED_NAMES:
        found = find(have.folder, name)
        link = found if found and found.is_symlink() else None
        path = link or have.file(name)
        if not path or name in draft.taken_over:
            continue
        if not link and have.digest(name) in (have.expected(name), _released(draft, name)):
            continue
        owner = proxies.owner_of(path)
        # With no new release, a changed or broken proxy is ours, and is mended.
        if link or draft.release or name != _proxy_name(draft) or owner not in (None, OPTISCALER):
            yield Proxy(found or have.folder / name, owner)


def _released(draft: Draft, name: str) -> Digest | None:
    """The hash of what the new release puts under this name."""
    release = draft.release
    if release and release.proxy and name == draft.choices.proxy:
        name = release.proxy
    content = release.find(name) if release else None
    return hash_content(content) if content else None


def _proxy_name(draft: Draft) -> str | None:
    """The name that d4r's OptiScaler will have. An install by hand records none."""
    have = draft.have
    if draft.choices.proxy or draft.release or not have.package or have.kind.addon:
        return draft.choices.proxy
    return have.proxy.name.lower() if have.proxy else have.proxy_name


def _rivals(draft: Draft) -> Iterator[Proxy]:
    """The mods under a name that d4r writes, and any second OptiScaler."""
    name = _proxy_name(draft)
    if not name:
        return
    brings_direct3d = draft.release.find(_DIRECT3D) if draft.release else draft.have.expected(_DIRECT3D)
    for mod in _others(draft):
        in_direct3ds_place = mod.name == _DIRECT3D and brings_direct3d and mod.owner in (*CHAINS, OPTISCALER)
        if mod.name == name or in_direct3ds_place or (draft.release and mod.owner == OPTISCALER):
            yield mod


def _ways(rival: Proxy, draft: Draft) -> list[Way]:
    assert draft.kind
    ways = []
    if rival.name == _proxy_name(draft) and rival.owner != OPTISCALER:
        free = proxies.free_names(draft.game.folder, draft.kind)
        ways += [Way(f"Keep it, and install d4r as {name}", proxy_name=name) for name in free[:2]]
    if rival.path.is_symlink():  # a transaction moves only files
        return ways
    chain = CHAINS.get(rival.owner or "")
    if chain and (_is_chained(rival.owner, draft) or not draft.have.file(chain.name)):
        ways.append(Way(f"Have d4r load {rival.description} too", other_proxy="chain"))
    return [*ways, Way("Replace it, until d4r is uninstalled", other_proxy="replace")]


def _move(rival: Proxy, draft: Draft) -> None:
    ways, asked = _ways(rival, draft), draft.options.other_proxy
    possible = [way.other_proxy for way in ways if way.other_proxy]
    # A chained mod that has updated itself over d4r's file is chained again.
    if "chain" in possible and (asked == "chain" or (not asked and _is_chained(rival.owner, draft))):
        _chain(rival, draft)
    elif possible and (asked == "replace" or rival.owner == OPTISCALER or not (asked or rival.owner)):
        _replace(rival, draft)
    else:
        draft.want(rival.name, Keep())
        draft.cannot(ProxyTaken(rival, ways))


def _replace(rival: Proxy, draft: Draft) -> None:
    name = rival.path.name
    draft.warnings.append(f"{name} belongs to {rival.description}. d4r replaces it and keeps a backup.")
    if draft.options.other_proxy != "replace":
        draft.questions.append(f"Replace {rival.path}")  # nothing that we can name stops working
    if rival.name != _proxy_name(draft) and not draft.wants(name):
        draft.want(name, Remove())
        note_moved(draft, name)
    if rival.owner and _is_chained(rival.owner, draft):
        _unchain(rival.owner, draft)


def _chain(rival: Proxy, draft: Draft) -> None:
    chain, source = CHAINS[rival.description], draft.have.file(rival.name)
    assert source
    draft.want(chain.name, Put(from_file(source, draft.have.digest(rival.name))))
    markers = [name for name in chain.markers if not draft.have.file(name)]
    for name in markers:
        draft.want(name, Put(from_bytes(b"")))
    note_moved(draft, chain.name, *markers)
    draft.choices.optiscaler_keys[chain.key] = "true"
    draft.summary.append(f"Chain loading: d4r loads {rival.description} as {chain.name}")


def _unchain(owner: str, draft: Draft) -> None:
    chain = CHAINS[owner]
    for name in (chain.name, *chain.markers):
        if name in draft.choices.moved:
            draft.want(name, Restore())
            draft.choices.moved.remove(name)
    draft.choices.optiscaler_keys[chain.key] = "false"
    draft.summary.append(f"d4r no longer loads {owner} as {chain.name}")


def _is_chained(owner: str | None, draft: Draft) -> bool:
    return owner in CHAINS and CHAINS[owner].name in draft.choices.moved


def _loads_by_itself(owner: str, beside: Sequence[Proxy], draft: Draft) -> bool:
    """Whether the mod is under another name too, or comes back as our proxy leaves that name."""
    have = draft.have
    entry = have.entry(have.proxy_name)
    leaving = have.proxy_name != _proxy_name(draft)
    returns = entry and entry.original and entry.original.digest == have.expected(CHAINS[owner].name)
    return bool(leaving and returns) or any(mod.owner == owner for mod in beside)


def _belongs(rival: Proxy) -> str:
    return f"{rival.path} {'is a link to' if rival.path.is_symlink() else 'belongs to'} {rival.description}."
