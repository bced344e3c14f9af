"""The value that the game ends up with, and where it comes from."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Literal, NamedTuple

from d4r_runtime.config.encoding import MAX_BYTES, encoding_fault
from d4r_runtime.config.ini import Ini
from d4r_runtime.config.lookup import find_option, known_option, options_for
from d4r_runtime.config.option import Option
from d4r_runtime.kinds import Dialect

Environment = Mapping[str, str]

_NO_VARIABLES: Environment = MappingProxyType({})
_SPLIT_FRAME = "D4R_SHIM_SPLIT_FRAME"
_NATIVE_DIR = "D4R_ZLUDA_NATIVE_DIR"


class Setting(NamedTuple):
    key: str
    value: str
    source: Literal["default", "file", "environment"]
    line: int | None = None
    note: str | None = None  # why the value is not what the file seems to say

    @property
    def enabled(self) -> bool:
        return self.value in ("true", "on")


class KernelChoice(NamedTuple):
    """What the settings ask of kernel selection. `root` is a folder of the player's, as written."""

    prefer_accuracy: bool
    native_fp8: bool
    enabled: bool
    root: str | None


def effective(data: bytes, dialect: Dialect, key: str, environ: Environment = _NO_VARIABLES) -> Setting:
    return _Reader(data, dialect, environ).read(find_option(dialect, key))


def all_effective(
    data: bytes, dialect: Dialect, environ: Environment = _NO_VARIABLES, package: str | None = None
) -> list[Setting]:
    """Every option of the package, then the file's `[Env]` variables."""
    reader = _Reader(data, dialect, environ)
    variables = (known_option(dialect, *setting) for setting in reader.entries if setting[0] == "env")
    return [reader.read(option) for option in (*options_for(dialect, package), *filter(None, variables))]


def effective_values(data: bytes, dialect: Dialect) -> dict[str, str]:
    """By `Section.Key`, from the file and the defaults alone."""
    return {setting.key: setting.value for setting in all_effective(data, dialect)}


def kernel_choice(data: bytes, dialect: Dialect, environ: Environment = _NO_VARIABLES) -> KernelChoice:
    reader = _Reader(data, dialect, environ)

    def setting(key: str) -> Setting:
        return reader.read(find_option(dialect, key))

    native_fp8 = setting("Kernels.NativeFp8").enabled
    if dialect == "hip":
        root = setting("Paths.NativeDir").value
        return KernelChoice(False, native_fp8, True, None if root == "auto" else root)
    return KernelChoice(
        setting("Kernels.PreferAccuracy").enabled,
        native_fp8,
        setting("Kernels.NativeKernels").enabled,
        environ.get(_NATIVE_DIR) or None,
    )


def rr_backend(data: bytes, dialect: Dialect, environ: Environment = _NO_VARIABLES) -> str:
    """The denoiser that answers the game, or "off", whichever way the dialect spells that."""
    if dialect == "shim" and effective(data, dialect, "RayReconstruction.Enable", environ).value == "false":
        return "off"
    return effective(data, dialect, "RayReconstruction.Backend", environ).value


class _Reader:
    def __init__(self, data: bytes, dialect: Dialect, environ: Environment) -> None:
        too_large = len(data) >= MAX_BYTES
        self._ini = Ini.parse(b"" if too_large else data)
        self._dialect = dialect
        self._environ = environ
        fault = "1 MiB or larger" if too_large else encoding_fault(data)
        self._file_note = fault and f"d4r.ini is {fault}, which hides its settings from the game."
        self.entries = self._ini.entries()

    def read(self, option: Option) -> Setting:
        setting = self._from_hip_file(option) if self._dialect == "hip" else self._from_shim_file(option)
        if self._dialect == "shim" and option.variable:
            setting = self._overridden(option, setting)
        return setting._replace(note=setting.note or self._file_note)

    def _values(self, option: Option) -> list[tuple[int, str]]:
        """Line numbers with their values."""
        return [(index + 1, self._ini.lines[index].value) for index in self.entries.get(option.identity, ())]

    def _from_shim_file(self, option: Option) -> Setting:
        setting = Setting(option.name, option.default, "default")
        if values := self._values(option):
            setting = _interpret(option, *values[0 if option.section == "Env" else -1])
        variable = known_option("shim", "Env", option.variable or "")
        if variable and setting.value == "auto" and (values := self._values(variable)):
            # A key that is left to the game sets no variable, so [Env] can.
            line, text = values[0]
            return Setting(option.name, _from_variable(option, text), "file", line)
        return setting

    def _from_hip_file(self, option: Option) -> Setting:
        """Each line is applied in turn, and some leave an earlier one standing."""
        setting = Setting(option.name, option.default, "default")
        for line, text in self._values(option):
            later = _interpret(option, line, text)
            keeps_on_error = option.key == "Model" or option.type == "number"
            undone = option.sticky and later.value == option.default
            if setting.value != option.default and (undone or (later.note and keeps_on_error)):
                setting = setting._replace(note=f"Line {line} does not replace this earlier value.")
            else:
                setting = later
        return setting

    def _overridden(self, option: Option, setting: Setting) -> Setting:
        """The shim sets a variable only if it is absent, so the environment has the last word."""
        variable = option.variable or ""
        if option.key == "FrameAge" and {variable, _SPLIT_FRAME} & set(self._environ):
            split = self._environ.get(_SPLIT_FRAME, "1" if setting.value == "0" else "0")
            in_flight = self._environ.get(variable, "3" if setting.value == "0" else setting.value)
            note = f"{_SPLIT_FRAME} or {variable} is set, and overrides d4r.ini."
            return Setting(option.name, "0" if split == "1" else in_flight, "environment", note=note)
        if variable not in self._environ:
            return setting
        value = _from_variable(option, self._environ[variable])
        return Setting(option.name, value, "environment", note=f"{variable} is set, and overrides d4r.ini.")


def _interpret(option: Option, line: int, text: str) -> Setting:
    if option.is_auto(text):
        return Setting(option.name, option.default, "default")
    if (value := option.read(text)) is not None:
        return Setting(option.name, value, "file", line)
    note = f"Line {line} says {text!r}, which is not {option.accepts}."
    return Setting(option.name, option.misread(text), "file", line, note)


def _from_variable(option: Option, text: str) -> str:
    if option.variable == _NATIVE_DIR and option.section != "Env":
        return "on" if text else "off"
    if option.key in ("PreferAccuracy", "NativeFp8"):
        return "true" if text == "1" else "false"
    return option.read(text) or text
