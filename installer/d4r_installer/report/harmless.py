"""The lists of what may go into a bug report. Whatever is not on them is left out, whatever it looks like."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from d4r_installer.checks.findings import RULES, Finding, finding
from d4r_runtime import config

LEFT_OUT = "<left out>"

# The findings whose messages quote nothing that the player typed. Any other gets the words of its rule.
_OWN_WORDS = re.compile(
    r"(install|transaction|backup|check|file|manifest|d3d12|proxy|dll|pins|model|gpu|kernels|host|framegen"
    r"|optiscaler|nvapi|addon|game|log)\..*|launch\.(missing|proton|unknown)"
)
_OPTIONS = [*config.options_for("shim"), *config.options_for("hip")]
_VARIABLES = re.compile(
    r"D4R_(GPU_ARCH|RENDER_PCI|SPOOF_GPU|HIP_ROOT|CONFIG)|HSA_OVERRIDE_GFX_VERSION(_\d)?|HIP_PATH"
    r"|(HIP|ROCR|CUDA)_VISIBLE_DEVICES|PROTON_((DISABLE|ENABLE|FORCE)_NVAPI|USE_OPTISCALER)|VKD3D_CONFIG"
    r"|DXVK_NVAPI_(ALLOW_OTHER_DRIVERS|GPU_ARCH)|WINEDLLOVERRIDES|ZLUDA_CACHE_DIR|"
    + "|".join(re.escape(option.variable) for option in _OPTIONS if option.variable)
)
_NAMED_VARIABLES = re.compile(r"(D4R|HSA|HIP|ROCR|ZLUDA|PROTON|DXVK|VKD3D)_[A-Z0-9_]{1,48}")
_PLAIN_VALUE = re.compile(r"(?i)|auto|true|false|on|off|-?\d{1,5}(\.\d{1,6})?|0x[0-9a-f]{1,4}")
_OPTISCALER_KEYS = re.compile(
    r"(?i)Upscalers\.\w+Upscaler|(Libraries|NvApi|Plugins)\.\w*Path|FrameGen\.FG\w+"
)

# In free text, a word stays if it has one of these shapes. Addresses, keys and ids have none of them.
_TERM = re.compile(
    r"(?i)d4r|d3d1[12]|dx1[12]|vkd3d|gfx\d{3,4}|rdna\d|fsr\d\d?|proton\d\d|([rgbad](8|10|11|16|32))+(?!\d)"
    r"|(fp|win|api|hip|xc|user|kernel|x)(8|16|32|64|86)|sha-?256|utf-?(8|16)|(enc|dec)\d|[_-]\d\d?(?!\d)|::"
)
_NAME = re.compile(r"[A-Za-z'_-]{1,64}")
_EXTENSION = re.compile(
    r"(?i)\.(dll|exe|asi|ini|log|txt|json|bin|hsaco|spv|sh|bat|cmd|ps1|py|zip|so(\.\d+)*)$"
)
_NUMBER = re.compile(
    r"(?i)[-v]?\d{1,8}(\.\d{1,6}){0,2}(%|[a-z]{1,3})?|0x[0-9a-f]{1,16}|\d{1,5}x\d{1,5}"
    r"|\d\d:\d\d:\d\d(\.\d{1,9})?|\d{4}-\d\d-\d\d|\d+\.\d+\.\d+\.\d{4,5}"
)
_WORD = re.compile(r"[^\s\\/\"`()\[\]{}<>,;=|*]+")
_ARGUMENTS = re.compile(
    r"(?im)(\.exe\"?(?=[ \t]+[-+/])|%command%|command ?line:?|(?<!\S)(?=(\+|--?)[a-z]))[^\r\n]+"
)
_ASSIGNMENT = re.compile(r"\b([A-Z][A-Z0-9_]{2,63})[ \t]*=[ \t]*(\"[^\"\r\n]*\"|\S+)")
_ADDRESS = re.compile(r"\b[a-z]{2,16}://\S+")


class Sieve:
    """Lets through what is listed here, after `redact` has taken the player's names out of it."""

    def __init__(self, redact: Callable[[str], str]) -> None:
        self._redact = redact

    def text(self, text: str) -> str:
        """Plain words, numbers and file names, without command lines, addresses or unlisted variables."""
        text = _ADDRESS.sub(LEFT_OUT, _ARGUMENTS.sub(rf"\1 {LEFT_OUT}", text))
        text = _ASSIGNMENT.sub(_listed_assignment, text)
        return _WORD.sub(_listed_word, self._redact(text))

    def document(self, value: Any) -> Any:
        """JSON whose keys and strings are all free text."""
        if isinstance(value, dict):
            return {self.text(key): self.document(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self.document(each) for each in value]
        return self.text(value) if isinstance(value, str) else value

    def finding(self, found: Finding) -> Finding:
        """Its remedy is always the rule's, since a more exact one may spell out a launch line."""
        rule = next(rule for rules in RULES.values() for rule in rules if rule.id == found.id)
        message = self.text(found.message) if _OWN_WORDS.fullmatch(found.id) else rule.means
        usual = finding(found.id, message, found.file and self.text(found.file))
        return replace(usual, severity=found.severity)

    def environment(self, variables: Mapping[str, str]) -> dict[str, str]:
        """The listed variables. Of the others that bear on d4r, only that they are set."""
        named = {name: LEFT_OUT for name in variables if _NAMED_VARIABLES.fullmatch(name)}
        return named | {name: self.text(variables[name]) for name in filter(_VARIABLES.fullmatch, variables)}

    def ini(self, data: bytes, shipped: bytes) -> str:
        """The release's own lines, and the player's values where the key is known or the value is plain."""
        released = {line.text.strip() for line in config.Ini.parse(shipped).lines}
        lines = []
        for line in config.Ini.parse(config.as_utf8(data)).lines:
            if line.role == "blank" or line.text.strip() in released:
                lines.append(line.text)
            elif line.role == "section":
                lines.append(f"[{self.text(line.section or '')}]\n")
            elif line.role == "entry":
                value = self.text(line.value) if _is_listed(line.name, line.value) else LEFT_OUT
                lines.append(f"{self.text(line.text[: line.start])}{value}\n")
        return "".join(lines)


def _is_listed(name: str, value: str) -> bool:
    section, _, key = name.partition(".")
    if config.fold(section) == "env":
        return bool(_VARIABLES.fullmatch(key))
    options = [option for option in _OPTIONS if config.fold(option.name) == config.fold(name)]
    accepted = any(option.read(value) is not None for option in options)
    return accepted or bool(_PLAIN_VALUE.fullmatch(value) or _OPTISCALER_KEYS.fullmatch(name))


def _listed_assignment(match: re.Match[str]) -> str:
    listed = _VARIABLES.fullmatch(match[1]) or _PLAIN_VALUE.fullmatch(match[2])
    return match[0] if listed else f"{match[1]}={LEFT_OUT}"


def _listed_word(match: re.Match[str]) -> str:
    word = match[0].rstrip(".:!?")
    name = _TERM.sub("_", _EXTENSION.sub("", word).removeprefix("."))
    if not word or _NUMBER.fullmatch(word) or _NAME.fullmatch(name):
        return match[0]
    return LEFT_OUT + match[0][len(word) :]
