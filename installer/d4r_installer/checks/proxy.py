"""OptiScaler's DLL, under whichever name the game loads it, and the other mods beside it."""

from collections.abc import Iterator

from d4r_base.errors import D4rError
from d4r_installer.checks.files import release_remedy
from d4r_installer.checks.findings import REPAIR, Finding, OwnRemedy, Remedy, finding
from d4r_installer.games.proxies import CHAINS, OPTISCALER, find_optiscaler, free_names, proxies
from d4r_installer.installation import Installation, holds_word
from d4r_runtime.kinds import BOOT_DLL


def check(have: Installation) -> Iterator[Finding]:
    """The game loads OptiScaler, and no mod twice."""
    yield from _host(have) if have.kind.addon else _own(have)
    in_our_place = None if have.proxy or have.kind.addon else have.proxy_name.lower()
    for other in have.proxies:
        name = other.path.name
        if other.path == have.proxy or other.name == in_our_place:
            continue
        if other.owner == OPTISCALER and have.proxy:
            yield finding(
                "proxy.duplicate", f"{name} is a second copy of OptiScaler, beside {have.proxy.name}.", name
            )
        elif other.name != "d3d12.dll":  # that one has its own check
            yield finding(
                "proxy.other-mod", f"{name} belongs to {other.description}. d4r leaves it alone.", name
            )
    if have.proxy:
        yield from _loaded_twice(have)


def _loaded_twice(have: Installation) -> Iterator[Finding]:
    for owner, chain in CHAINS.items():
        if have.optiscaler_value(chain.key).lower() != "true" or not have.file(chain.name):
            continue
        remedy = REPAIR if chain.name in have.choices.moved else f"Set {chain.key}=false in OptiScaler.ini."
        for name in (mod.path.name for mod in proxies(have.folder) if mod.owner == owner):
            message = f"{owner} is loaded twice: as {name}, and by OptiScaler as {chain.name}."
            yield finding("proxy.twice", message, name, remedy=remedy)


def _own(have: Installation) -> Iterator[Finding]:
    name, remedy = have.proxy_name, release_remedy(have)
    if not have.proxy:
        yield _gone(have)
        return
    found = have.proxy.name
    if have.expected(name) and not have.is_our_proxy(found):
        message = f"{found} is not the build of OptiScaler that came with d4r: its hash differs."
        yield finding("proxy.changed", message, found, remedy=remedy)
    elif have.renamed_proxy:
        yield finding("proxy.renamed", f"OptiScaler was installed as {name} and is now {found}.", found)
    # A receipt or a manifest already says whether the release has this library.
    unlisted = not have.complete and not have.find(BOOT_DLL) and not have.damaged(BOOT_DLL)
    if unlisted and have.kind.boots and holds_word(have.proxy, BOOT_DLL.encode()):
        message = f"{BOOT_DLL} is missing, and {found} cannot load without it."
        yield finding("file.missing", message, BOOT_DLL, remedy=remedy)


def _gone(have: Installation) -> Finding:
    name = have.proxy_name
    if rival := next((proxy for proxy in have.proxies if proxy.name == name.lower()), None):
        message = f"{rival.path.name} belongs to {rival.description} now, so the game no longer loads d4r."
        remedy: Remedy = "Remove that mod."
        if free := free_names(have.folder, have.kind):
            remedy = OwnRemedy("proxy-name", f"Run `d4r-install --proxy-name {free[0]}` to keep both.")
        chain = CHAINS.get(rival.description)
        if chain and chain.name in have.choices.moved and not rival.path.is_symlink():
            remedy = REPAIR  # it has updated itself, and is chained again
        return finding("proxy.replaced", message, rival.path.name, remedy=remedy)
    message = f"{name} is missing, and OptiScaler is under no other name, so the game never loads d4r."
    never_had_one = have.managed and not have.entry(name)
    another = OwnRemedy("release", "Install a complete release with --release.")
    remedy = another if never_had_one else release_remedy(have)
    return finding("proxy.missing", message, name, remedy=remedy)


def _host(have: Installation) -> Iterator[Finding]:
    try:
        find_optiscaler(have.game)
    except D4rError as error:
        yield finding("proxy.no-optiscaler", error.message, remedy=error.remedy)
