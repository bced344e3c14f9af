"""A game's d4r.ini as a form, made from the option table."""

import tkinter as tk
from collections.abc import Callable
from dataclasses import replace
from tkinter import ttk

from d4r_base.errors import D4rError
from d4r_installer.installation import Installation
from d4r_installer.window.theme import BACKGROUND, COLOURS, STRONG, pixels
from d4r_runtime import config

_FIRST = {
    "DLSS.Model": "Model",
    "Kernels.PreferAccuracy": "Prefer accuracy",
    "RayReconstruction.Backend": "Ray Reconstruction",
}
_BACKEND = "RayReconstruction.Backend"
# As with --rr-backend, this one field also stands for the shim's separate switch.
_BACKEND_HELP = "Whose denoiser runs, if any: NVIDIA's or, with fsr, AMD's."


class SettingsForm(ttk.Frame):
    def __init__(self, parent: tk.Misc, save: Callable[[dict[str, str]], None]) -> None:
        super().__init__(parent, padding=pixels(parent, 12))
        self.fields: dict[str, ttk.Entry] = {}
        self._loaded: dict[str, str] = {}
        self._install: Installation | None = None
        self._save = save

        self._canvas = tk.Canvas(self, background=BACKGROUND, highlightthickness=0, width=1, height=1)
        bar = ttk.Scrollbar(self, command=self._canvas.yview)
        self._canvas.configure(yscrollcommand=bar.set, yscrollincrement=pixels(self, 20))
        self._body = ttk.Frame(self._canvas)
        window = self._canvas.create_window(0, 0, window=self._body, anchor="nw")
        self._body.bind(
            "<Configure>", lambda event: self._canvas.configure(scrollregion=(0, 0, 0, event.height))
        )
        self._canvas.bind("<Configure>", lambda event: self._canvas.itemconfigure(window, width=event.width))
        self.error = ttk.Label(self, foreground=COLOURS["bad"], wraplength=pixels(self, 520))
        self.save_button = ttk.Button(self, text="Save", style="Accent.TButton", command=self._submit)

        self._canvas.grid(row=0, column=0, columnspan=2, sticky="nsew")
        bar.grid(row=0, column=2, sticky="ns")
        self.error.grid(row=1, column=0, sticky="w")
        self.save_button.grid(row=1, column=1, columnspan=2, pady=(pixels(self, 8), 0))
        self.rowconfigure(0, weight=1)
        self.columnconfigure(0, weight=1)
        for event in ("<MouseWheel>", "<Button-4>", "<Button-5>"):
            self.unbind_class("TCombobox", event)  # scrolling past a field must not change it
            self.bind_all(event, self._scroll, add=True)

    def load(self, install: Installation) -> None:
        for child in self._body.winfo_children():
            child.destroy()
        self._install, self.fields = install, {}
        self._loaded = config.effective_values(install.ini() or b"", install.dialect)
        self._loaded[_BACKEND] = config.rr_backend(install.ini() or b"", install.dialect)
        self.error.configure(text="")
        options = {option.name: option for option in config.options_for(install.dialect, install.tag)}
        for name, title in _FIRST.items():
            if option := options.pop(name, None):
                if name == _BACKEND:
                    option = replace(
                        option, choices=tuple(config.RR_BACKENDS[install.dialect]), help=_BACKEND_HELP
                    )
                self._add_field(option, title)
        self.advanced = ttk.Button(self._body, text="Advanced")
        self.advanced.configure(command=lambda: self._add_advanced(list(options.values())))
        self.advanced.pack(anchor="w", pady=pixels(self, 12))
        self._canvas.yview_moveto(0)

    def _add_advanced(self, options: list[config.Option]) -> None:
        self.advanced.destroy()
        ttk.Label(self._body, text="Advanced", font=STRONG, foreground=COLOURS["quiet"]).pack(
            anchor="w", pady=12
        )
        for option in options:
            self._add_field(option, option.name)
        self.fields[options[0].name].focus_set()

    def _add_field(self, option: config.Option, title: str) -> None:
        choices = option.choices
        row = ttk.Frame(self._body, padding=(0, pixels(self, 6), pixels(self, 8), pixels(self, 6)))
        row.pack(fill="x")
        row.columnconfigure(0, weight=1)
        ttk.Label(row, text=title, font=STRONG).grid(row=0, column=0, sticky="w")
        text = option.help if choices else f"{option.help} Takes {option.accepts}, or auto."
        hint = ttk.Label(row, text=text, foreground=COLOURS["quiet"], wraplength=pixels(self, 400))
        hint.grid(row=1, column=0, sticky="ew", padx=(0, pixels(self, 12)))
        hint.bind("<Configure>", lambda event: hint.configure(wraplength=event.width))
        field = ttk.Combobox(row, values=choices, width=14) if choices else ttk.Entry(row, width=17)
        field.insert(0, self._loaded[option.name])
        if choices and not option.pattern:
            field.state(["readonly"])
        field.grid(row=0, column=1, rowspan=2, sticky="n")
        field.bind("<FocusIn>", lambda _: self._reveal(row))
        field.bind("<Return>", lambda _: self.save_button.invoke())
        self.fields[option.name] = field

    def _submit(self) -> None:
        """Nothing is saved until every changed field is valid."""
        install, values = self._install, dict[str, str]()
        for name, field in self.fields.items():
            text = field.get().strip()
            field.state(["!invalid"])
            if not install or text == self._loaded[name]:
                continue
            try:
                values[name] = text or "auto"
                config.edit_settings(b"", install.dialect, [(name, values[name])], install.tag)
            except D4rError as error:
                field.state(["invalid"])
                field.focus_set()
                self.error.configure(text=str(error))
                return
        self.error.configure(text="" if values else "Nothing has changed.")
        if values:
            self._save(values)

    def _reveal(self, row: ttk.Frame) -> None:
        """Keep the field that has the keyboard in view."""
        self.update_idletasks()
        top, height, visible = row.winfo_y(), row.winfo_height(), self._canvas.winfo_height()
        shown = self._canvas.canvasy(0)
        if top < shown or top + height > shown + visible:
            self._canvas.yview_moveto((top + (height - visible) / 2) / self._body.winfo_height())

    def _scroll(self, event: "tk.Event[tk.Misc]") -> None:
        if (
            str(event.widget).startswith(str(self))
            and self._body.winfo_height() > self._canvas.winfo_height()
        ):
            self._canvas.yview_scroll(-3 if event.num == 4 or event.delta > 0 else 3, "units")
