"""`d4r-install --demo`: what it did, and what it did not test."""

from dataclasses import asdict

from d4r_installer.checks import healthy
from d4r_installer.cli.findings import findings_reply
from d4r_installer.demo import Demo
from d4r_runtime.tools.console import Reply


def demo_reply(demo: Demo) -> Reply:
    installed, chosen, test = demo.installed, demo.selection, demo.self_test
    [network] = test["presets"]
    options = next(line for line in installed.summary if line.startswith("Options"))
    verdict = "passed" if test["ok"] else f"FAILED: {' '.join(test['findings'])}"
    check = "no problems" if healthy(demo.findings) else f"\n{findings_reply(demo.findings).text}"
    untested = ["a GPU", "a real game", "a d4r release", "NVIDIA's downloads", "DLSS itself"]
    lines = [
        f"1. Installed {installed.changed} files into a scratch game, in one transaction: {installed.folder}",
        f"2. Wrote d4r.ini. {options}",
        f"3. Checked the install: {check}",
        f"4. The deployed runtime selected its {chosen['mode']} kernels for {chosen['target']}",
        f"5. It ran {network['workload']}: {verdict}",
        f"   on {network.get('ran_on', 'nothing')}",
        f"6. It upscaled a picture with our small open model, not DLSS ({demo.upscale['engine']} engine):",
        f"   {demo.picture}",
        "",
        f"Not tested: {', '.join(untested)}.",
        "The kernels were selected but did not run. On a Radeon, `d4r-run selftest` runs them.",
        "Next: `d4r-install --list` shows your games, and `d4r-install NAME` installs d4r into one.",
    ]
    data = {
        "game": installed.folder,
        "changed": installed.changed,
        "findings": [asdict(finding) for finding in demo.findings],
        "selection": chosen,
        "self_test": test,
        "upscale": demo.upscale,
        "picture": demo.picture,
        "not_tested": untested,
    }
    return Reply("\n".join(lines), data, ok=test["ok"] and healthy(demo.findings))
