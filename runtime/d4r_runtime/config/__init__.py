"""d4r.ini and OptiScaler.ini: read as the game reads them, and edited without disturbing another byte."""

from d4r_runtime.config.encoding import as_utf8, encoding_fault, is_wiped
from d4r_runtime.config.ini import Ini, differences, fold, get_value, set_values
from d4r_runtime.config.lookup import closest, find_option, options_for
from d4r_runtime.config.merging import merge
from d4r_runtime.config.option import Option
from d4r_runtime.config.reading import (
    KernelChoice,
    Setting,
    all_effective,
    effective,
    effective_values,
    kernel_choice,
    rr_backend,
)
from d4r_runtime.config.routing import moved_folders, routing_faults
from d4r_runtime.config.template import default_ini
from d4r_runtime.config.validation import Issue, validate, validate_optiscaler
from d4r_runtime.config.writing import (
    RR_BACKEND,
    RR_BACKENDS,
    Assignment,
    chosen_settings,
    edit_settings,
    for_any_dialect,
    parse_assignment,
)

__all__ = [
    "RR_BACKEND",
    "RR_BACKENDS",
    "Assignment",
    "Ini",
    "Issue",
    "KernelChoice",
    "Option",
    "Setting",
    "all_effective",
    "as_utf8",
    "chosen_settings",
    "closest",
    "default_ini",
    "differences",
    "edit_settings",
    "effective",
    "effective_values",
    "encoding_fault",
    "find_option",
    "fold",
    "for_any_dialect",
    "get_value",
    "is_wiped",
    "kernel_choice",
    "merge",
    "moved_folders",
    "options_for",
    "parse_assignment",
    "routing_faults",
    "rr_backend",
    "set_values",
    "validate",
    "validate_optiscaler",
]
