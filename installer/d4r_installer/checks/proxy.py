"""OptiScaler's DLL, under whichever name the game loads it, and the other mods beside it."""

from collections.abc import Iterator

from d4r_base.errors import D4rError
from d4r_installer.checks.finding import Finding, note, problem
from d4r_installer.checks.inspection import Inspection, mentions
from d4r_installer.games.addon import find_optiscaler
from d4r_installer.games.proxies import OPTISCALER, Proxy, free_names
from d4r_runtime.kinds import BOOT_DLL
from d4r_runtime.wording import cause_and_remedy


def check(install: Inspection) -> Iterator[Finding]:
    yield from _host(install) if install.kind.addon else _own(install)
    for other in install.proxies:
        if other.path == install.proxy or other == install.usurper:
            continue
        if other.owner == OPTISCALER and install.proxy:
            message = f"{other.path.name} is a second copy of OptiScaler, beside {install.proxy.name}."
            yield note("proxy.duplicate", message, "Move it out of the game's folder.", other.path.name)
        elif other.name != "d3d12.dll":  # that one has its own check
            message = f"{other.path.name} belongs to {other.description}. d4r leaves it alone."
            yield note("proxy.other-mod", message, "If DLSS misbehaves, try without it.", other.path.name)


def _own(install: Inspection) -> Iterator[Finding]:
    name = install.proxy_name
    if install.usurper:
        yield _replaced(install, install.usurper)
    elif not install.proxy:
        message = f"{name} is missing, and OptiScaler is under no other name, so the game never loads d4r."
        never_had_one = install.managed and not install.tracks(name)
        remedy = "Install a complete release with --release." if never_had_one else install.release_remedy
        yield problem("proxy.missing", message, remedy, name)
    elif install.proxy_digest and not install.is_released_proxy(install.proxy):
        found = install.proxy.name
        message = f"{found} is not the build of OptiScaler that came with d4r: its hash differs."
        yield problem("proxy.changed", message, install.release_remedy, found)
    elif install.managed and (found := install.proxy.name).lower() != name.lower():
        remedy = f"Run `d4r-install --proxy-name {found.lower()}`, so that upgrades follow it."
        yield note("proxy.renamed", f"OptiScaler was installed as {name} and is now {found}.", remedy, found)
    # A receipt or a manifest already says whether the release has this library.
    unlisted = not install.from_archive and not install.find(BOOT_DLL) and not install.survey.at(BOOT_DLL)
    if unlisted and install.proxy and install.kind.boots and mentions(install.proxy, BOOT_DLL.encode()):
        message = f"{BOOT_DLL} is missing, and {install.proxy.name} cannot load without it."
        yield problem("file.missing", message, install.release_remedy, BOOT_DLL)


def _replaced(install: Inspection, usurper: Proxy) -> Finding:
    message = f"{usurper.path.name} belongs to {usurper.description} now, so the game no longer loads d4r."
    free = free_names(install.folder, install.kind)
    remedy = f"Run `d4r-install --proxy-name {free[0]}` to keep both." if free else "Remove that mod."
    return problem("proxy.replaced", message, remedy, usurper.path.name)


def _host(install: Inspection) -> Iterator[Finding]:
    try:
        find_optiscaler(install.game)
    except D4rError as error:
        yield problem("proxy.no-optiscaler", *cause_and_remedy(error))
