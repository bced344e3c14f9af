"""Results, plans and findings as lines of styled text, and the widget that shows them."""

import tkinter as tk
from collections.abc import Iterable, Mapping
from tkinter import ttk
from typing import NamedTuple

from d4r_installer.actions.runner import Result
from d4r_installer.checks.findings import REPAIR, Finding
from d4r_installer.cli.replies import count_line, plan_lines
from d4r_installer.desired.draft import Proposal
from d4r_installer.window.theme import BACKGROUND, BODY, COLOURS, STRONG, pixels

_SEVERITIES = {"problem": ("Problem: ", "bad"), "note": ("Note: ", "warning"), "ok": ("", "good")}
_REMEDIES = {REPAIR: "Choose Repair."}


class Line(NamedTuple):
    text: str
    style: str = "plain"  # a key of COLOURS, or heading, remedy or row


Page = list[Line]


def proposal_page(proposal: Proposal, actions: Mapping[str, str]) -> Page:
    terms = "\n".join(proposal.terms).splitlines()
    styled = [Line(text, "row" if text.startswith(" ") else "heading") for text in terms]
    return [*_lines(proposal.summary), *_lines(proposal.warnings, "warning"), *styled, *_changes(actions)]


def result_page(result: Result) -> Page:
    warnings = _lines([*result.warnings, *map(str, result.unmet)], "warning")
    return [Line(f"{result.headline} {count_line(result)}", "heading"), *warnings, *_lines(result.advice)]


def findings_page(findings: Iterable[Finding]) -> Page:
    page = []
    for finding in findings:
        word, style = _SEVERITIES[finding.severity]
        page.append(Line(word + finding.message, style))
        page += [Line(_REMEDIES.get(finding.remedy, finding.remedy), "remedy")] if finding.remedy else []
    return page


def _changes(actions: Mapping[str, str]) -> Page:
    heading = Line(f"Files that will change: {len(actions)}", "heading")
    return [heading, *_lines(plan_lines(actions), "row")] if actions else []


def _lines(texts: Iterable[str], style: str = "plain") -> Page:
    return [Line(text, style) for text in texts]


class PageView(ttk.Frame):
    """Read-only, but it takes the focus, so that keys can scroll it and copy from it."""

    def __init__(self, parent: tk.Misc) -> None:
        super().__init__(parent)
        gap = pixels(self, 12)
        self.text = tk.Text(self, wrap="word", font=BODY, state="disabled", takefocus=True, width=1, height=1)
        self.text.configure(background=BACKGROUND, borderwidth=0, padx=gap, pady=gap, spacing1=gap // 2)
        self.text.configure(
            highlightthickness=1, highlightbackground=BACKGROUND, highlightcolor=COLOURS["quiet"]
        )
        for style, colour in COLOURS.items():
            self.text.tag_configure(style, foreground=colour)
        self.text.tag_configure("heading", foreground=COLOURS["plain"], font=STRONG, spacing1=gap)
        indented = {"foreground": COLOURS["quiet"], "lmargin1": 2 * gap, "lmargin2": 2 * gap, "spacing1": 2}
        self.text.tag_configure("remedy", indented)
        self.text.tag_configure("row", indented, tabs=8 * gap)
        bar = ttk.Scrollbar(self, command=self.text.yview)
        self.text.configure(yscrollcommand=bar.set)
        bar.pack(side="right", fill="y")
        self.text.pack(fill="both", expand=True)

    def show(self, page: Page) -> None:
        self.text.configure(state="normal")
        self.text.delete("1.0", "end")
        for line in page:
            self.text.insert("end", f"{line.text.strip()}\n", line.style)
        self.text.configure(state="disabled")
