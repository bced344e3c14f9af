"""The release's own files."""

from d4r_installer.planning.site import Draft, Site
from d4r_installer.sources.models.plan import model_paths
from d4r_installer.transaction import Adopt, Keep, Put, Remove, Restore, from_file
from d4r_runtime.kinds import ADDON_ENTRY


def want_package(site: Site, proxy: str | None, draft: Draft) -> None:
    """With no release, every file stays as it is, but for the proxy if it gets another name."""
    release, tracked = site.release, site.receipt.files if site.receipt else {}
    if site.renamed_proxy:
        draft.wanted[site.renamed_proxy] = Remove(adopt=True)
    if not release:
        draft.wanted |= dict.fromkeys(tracked, Keep())
        _rename_proxy(site, proxy, draft)
        return
    models = model_paths(path.removeprefix(site.prefix) for path in tracked)
    draft.wanted |= {site.prefix + path: Remove(adopt=True) for path in site.by_hand}
    draft.wanted |= dict.fromkeys([*site.record.moved, *(site.prefix + path for path in models)], Keep())
    for path, content in release.files.items():
        name = proxy if proxy and path == release.proxy else path
        draft.wanted[site.prefix + name] = Put(
            content, site.adoption(name), entry=name in (proxy, ADDON_ENTRY)
        )
    if not (release.proxy or release.kind.addon or release.form == "unpacked"):
        draft.warnings.append("This release has no dxgi.dll, so only an OptiScaler of your own can load it.")


def _rename_proxy(site: Site, name: str | None, draft: Draft) -> None:
    entry = site.receipt.entry(site.record.proxy) if site.receipt and site.record.proxy else None
    if entry and name and name != site.record.proxy:
        content = from_file(site.game.folder / (site.renamed_proxy or entry.path), entry.digest)
        draft.wanted |= {entry.path: Restore(), name: Put(content, Adopt.IF_EQUAL, entry=True)}
