"""Three-way merging of INI files, key by key."""

from d4r_runtime.config.encoding import as_utf8
from d4r_runtime.config.ini import BLANKS, Identity, Ini, Line, fold


def merge(base: bytes | None, theirs: bytes, new: bytes) -> bytes:
    """The player's file after an upgrade from the release that shipped `base` to one that ships `new`.

    Whatever the player changed, added or removed stays so. Whatever they left alone follows the new
    release, and its new keys arrive with their comments. With no base, every line counts as theirs.
    """
    theirs = as_utf8(theirs)
    if theirs == base or not theirs.strip():
        return new
    if new in (base, theirs):
        return theirs
    old, player, release = _Side(base or b""), _Side(theirs), _Side(new)
    texts = [line.text for line in player.ini.lines]
    for setting in player.entries.keys() & old.entries.keys():
        _follow_release(texts, setting, old, player, release)
    return player.ini.assemble(_with_new_keys(texts, old, player, release))


class _Side:
    """One of the three files. A key that is repeated is known by its last line."""

    def __init__(self, data: bytes) -> None:
        self.ini = Ini.parse(data)
        self.entries = self.ini.entries()

    def line(self, setting: Identity) -> Line:
        return self.ini.lines[self.entries[setting][-1]]

    def above(self, index: int, *roles: str) -> range:
        """The unbroken run of such lines that ends just before a line."""
        start = index
        while start and self.ini.lines[start - 1].role in roles:
            start -= 1
        return range(start, index)

    def heading(self, setting: Identity) -> range:
        """The comment that explains a key."""
        return self.above(self.entries[setting][-1], "comment")

    def bare(self, indexes: range) -> list[str]:
        return [self.ini.lines[index].text.rstrip(BLANKS + "\n") for index in indexes]

    def copy(self, indexes: range, newline: str) -> str:
        return "".join(text + newline for text in self.bare(indexes))


def _follow_release(texts: list[str], setting: Identity, old: _Side, player: _Side, release: _Side) -> None:
    """Update or drop the parts of one key that the player left as they were shipped."""
    if len(player.entries[setting]) > 1:
        return
    index, line, shipped = player.entries[setting][0], player.line(setting), old.line(setting)
    heading = player.heading(setting)
    same_heading = player.bare(heading) == old.bare(old.heading(setting))
    same_value = fold(line.value) == fold(shipped.value)
    if setting not in release.entries:
        if same_value and same_heading and line.comment == shipped.comment:
            texts[heading.start : index + 1] = [""] * (len(heading) + 1)
        return
    if same_value and release.line(setting).value != shipped.value:
        texts[index] = line.with_value(release.line(setting).value)
    if same_heading and player.bare(heading) != release.bare(release.heading(setting)):
        texts[heading.start : index] = [""] * len(heading)
        texts[index] = release.copy(release.heading(setting), player.ini.newline) + texts[index]


def _with_new_keys(texts: list[str], old: _Side, player: _Side, release: _Side) -> list[str]:
    """Each new key follows the key that it follows in the release, or else ends its section."""
    newline = player.ini.newline
    after: dict[int, list[str]] = {}
    new_sections: dict[str, list[str]] = {}
    anchor, header = None, 0
    for index, line in enumerate(release.ini.lines):
        if line.role == "section":
            anchor, header = player.ini.section_end(line.section or ""), index
        elif not (setting := line.identity):
            continue
        elif setting in player.entries:
            anchor = player.entries[setting][-1]
        elif setting not in old.entries:
            block = release.copy(range(release.above(index, "comment", "blank").start, index + 1), newline)
            if anchor is None:
                opening = release.copy(range(release.above(header, "comment").start, header + 1), newline)
                new_sections.setdefault(setting[0], [newline, opening]).append(block)
            else:
                after.setdefault(anchor, []).append(block)
    merged = [part for index, text in enumerate(texts) for part in (text, *after.get(index, ()))]
    return merged + [part for parts in new_sections.values() for part in parts]
