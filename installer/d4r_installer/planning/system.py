"""What a package expects of the system around the game."""

from d4r_base.errors import D4rError
from d4r_base.paths import find
from d4r_installer.games.addon import find_optiscaler
from d4r_installer.games.launch.needs import needed_by_files
from d4r_installer.games.launch.options import LaunchPlan, plan_launch
from d4r_installer.planning.options import Options
from d4r_installer.planning.site import Draft, Site
from d4r_installer.sources.releases.membership import DEFAULT_PROXY, WINE_DIRECT3D_WORDS, mentions
from d4r_installer.transaction import from_file
from d4r_runtime.kinds import BOOT_DLL, HOST_SYSTEM

_LARGEST_D3D12 = 64 << 20  # the game looks no further either


def check_system(site: Site, draft: Draft) -> None:
    kind = site.kind
    if not (kind and site.release):
        return
    if kind.system != HOST_SYSTEM:
        draft.warnings.append(
            f"This release is for {kind.system.title()}, and this is {HOST_SYSTEM.title()}."
        )
    if kind.addon and site.record.proxy:
        draft.warnings.append(
            f"The add-on brings no OptiScaler, and the last release's {site.record.proxy} goes. "
            "Make sure that the game has an OptiScaler of its own."
        )
    elif kind.addon and site.game.exe:
        try:
            find_optiscaler(site.game)
        except D4rError as missing:  # not a refusal: Proton may bring one that cannot be seen from here
            draft.warnings.append(str(missing))
    if kind.system == "windows" and _has_linux_d3d12(site):
        message = (
            f"d3d12.dll in {site.game.folder} is made for Linux. Move it and d3d12core.dll out of the game."
        )
        if not kind.translates:
            raise D4rError(f"{message} With them there, this release turns DLSS off.")
        draft.warnings.append(message)


def plan_launch_options(
    site: Site, proxy: str | None, ini: bytes, optiscaler: bytes, options: Options
) -> LaunchPlan:
    previous = site.record.launch
    if not site.kind or HOST_SYSTEM != "linux" or not options.launch_options or options.runtime_only:
        return LaunchPlan(previous)
    if site.kind.system != "linux":
        return plan_launch(site.game, None, previous)
    boots = site.release.find(BOOT_DLL) if site.release else find(site.root, BOOT_DLL)
    needs = needed_by_files(
        site.game, site.kind, boots=bool(boots), proxy=proxy or DEFAULT_PROXY, ini=ini, optiscaler=optiscaler
    )
    return plan_launch(site.game, needs, previous)


def _has_linux_d3d12(site: Site) -> bool:
    """One of ours does not count: this install takes it away."""
    path = find(site.game.folder, "d3d12.dll")
    if not path or not path.is_file() or path.stat().st_size > _LARGEST_D3D12:
        return False
    if (site.receipt and site.receipt.entry("d3d12.dll")) or "d3d12.dll" in map(str.lower, site.by_hand):
        return False
    return mentions(from_file(path), WINE_DIRECT3D_WORDS)
