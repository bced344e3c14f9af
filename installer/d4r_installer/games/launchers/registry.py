"""Reads the Windows registry. Elsewhere it is empty."""

import sys

if sys.platform == "win32":
    import winreg

    def _open(path: str) -> winreg.HKEYType:
        hive, _, rest = path.partition("\\")
        return winreg.OpenKey(
            {"HKCU": winreg.HKEY_CURRENT_USER, "HKLM": winreg.HKEY_LOCAL_MACHINE}[hive], rest
        )

    def value(path: str, name: str) -> str:
        try:
            with _open(path) as key:
                return str(winreg.QueryValueEx(key, name)[0] or "")
        except OSError:
            return ""

    def subkeys(path: str) -> list[str]:
        try:
            with _open(path) as key:
                return [winreg.EnumKey(key, index) for index in range(winreg.QueryInfoKey(key)[0])]
        except OSError:
            return []

else:

    def value(path: str, name: str) -> str:
        return ""

    def subkeys(path: str) -> list[str]:
        return []
