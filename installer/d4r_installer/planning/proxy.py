"""The name under which the game loads d4r, and what becomes of another mod that has it."""

from dataclasses import replace

from d4r_base.errors import D4rError, UsageError
from d4r_base.paths import find
from d4r_installer.games import proxies
from d4r_installer.games.model import Chooser
from d4r_installer.planning.options import Options
from d4r_installer.planning.site import Draft, Site
from d4r_installer.sources.releases.membership import DEFAULT_PROXY
from d4r_installer.transaction import Keep, Put, Remove, from_bytes, from_file, hash_content, hash_file


def proxy_name(site: Site, suggested: str | None, options: Options) -> str | None:
    """The player's choice, else the name that it has, else the one that the game is known to need."""
    release = site.release
    current = site.renamed_proxy or site.record.proxy or (release.proxy if release else None)
    if not (site.kind and current) or site.kind.addon:
        if options.proxy_name:
            raise UsageError(
                "--proxy-name renames OptiScaler's DLL, and this install has none. Leave it out."
            )
        return None
    if not options.proxy_name:
        chosen_before = site.record.proxy or current.lower() != DEFAULT_PROXY
        return suggested if suggested and not chosen_before else current
    name = f"{options.proxy_name.lower().removesuffix('.dll')}.dll"
    usable = proxies.usable_names(site.kind)
    if name not in usable:
        raise UsageError(f"d4r cannot load as {options.proxy_name!r}. Use one of: {', '.join(usable)}.")
    return name


def ask_about_rival(site: Site, name: str | None, options: Options, choose: Chooser) -> Options:
    """Let the player settle a clash over the proxy's name."""
    rival = None if options.other_proxy else _rival(site, name)
    if not (rival and site.kind):
        return options
    ways = {
        f"Keep it, and install d4r as {free}": replace(options, proxy_name=free)
        for free in proxies.free_names(site.game.folder, site.kind)[:2]
    }
    if proxies.chain_for(rival):
        ways[f"Have d4r load {rival.description} too"] = replace(options, other_proxy="chain")
    ways["Replace it; uninstalling d4r brings it back"] = replace(options, other_proxy="replace")
    return list(ways.values())[choose(f"{rival.path} belongs to {rival.description}.", list(ways))]


def make_room(site: Site, name: str | None, options: Options, draft: Draft) -> list[str]:
    """Deal with the other proxies. Returns the paths that chain loading adds."""
    tracked = site.receipt.files if site.receipt else ()
    ours = {(known or "").lower() for known in (name, *draft.wanted, *tracked)}
    if site.release and name:
        draft.summary += [
            f"Left alone: {other.path.name}, which belongs to {other.description}"
            for other in proxies.proxies(site.game.folder)
            if other.name not in ours
        ]
    if not (rival := _rival(site, name)):
        return []
    chain = proxies.chain_for(rival)
    if options.other_proxy == "chain" and chain:
        for old, new in chain.renames.items():
            draft.wanted[new] = Put(from_file(site.game.folder / old, hash_file(site.game.folder / old)))
            draft.summary.append(f"Chain loading: d4r loads {rival.description} as {new}")
        draft.wanted |= dict.fromkeys(chain.creates, Put(from_bytes(b"")))
        draft.optiscaler |= chain.optiscaler
        return [*chain.renames.values(), *chain.creates]
    replacing = f"{rival.path.name} belongs to {rival.description}. d4r replaces it and keeps a backup."
    if options.other_proxy == "replace":
        draft.warnings.append(replacing)
    elif not options.other_proxy and rival.owner in (None, proxies.OPTISCALER):
        # Nothing that we can name stops working, so a plain yes is enough.
        draft.warnings.append(replacing)
        draft.questions.append(f"Replace {rival.path.name}")
    else:
        free = proxies.free_names(site.game.folder, site.kind) if site.kind else []
        ways = [f"--proxy-name {free[0]} to keep both"] if free else []
        ways += ["--other-proxy chain to have d4r load it"] if chain else []
        ways += ["--other-proxy replace to replace it, with a backup"]
        raise D4rError(f"{rival.path} belongs to {rival.description}. Pass {', or '.join(ways)}.")
    return []


def rename_for_game(site: Site, old: str, new: str, draft: Draft) -> list[str]:
    """Move one of the game's own files aside, again if a patch brings it back. Returns both paths."""
    found = find(site.game.folder, old)
    if found and found.is_file():
        draft.wanted |= {old: Remove(), new: Put(from_file(found, hash_file(found)))}
    elif old in site.record.moved:
        draft.wanted |= {old: Keep(), new: Keep()}
    else:
        return []
    return [old, new]


def _rival(site: Site, name: str | None) -> proxies.Proxy | None:
    """Someone else's DLL under the name that we are about to write."""
    release = site.release
    path = find(site.game.folder, name) if name else None
    if not (name and path and path.is_file()) or (not release and name == site.record.proxy):
        return None
    if name == site.renamed_proxy or name.lower() in map(str.lower, site.by_hand):
        return None
    digest = hash_file(path)
    installed = site.receipt.entry(name) if site.receipt else None
    released = release.find(release.proxy) if release and release.proxy else None
    if (installed and installed.digest == digest) or (released and hash_content(released) == digest):
        return None
    return proxies.Proxy(path, proxies.owner_of(path))
