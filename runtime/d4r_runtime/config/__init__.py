"""d4r.ini and OptiScaler.ini: read as the game reads them, and edited without disturbing another byte."""

from d4r_runtime.config.encoding import as_utf8, encoding_fault
from d4r_runtime.config.ini import get_value, set_values
from d4r_runtime.config.lookup import find_option, options_for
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
from d4r_runtime.config.routing import routing_faults
from d4r_runtime.config.template import default_ini
from d4r_runtime.config.validation import Issue, validate, validate_optiscaler
from d4r_runtime.config.writing import (
    RR_BACKENDS,
    RR_SWITCHES,
    apply_settings,
    parse_assignment,
    requested_settings,
    rr_backend_settings,
)

__all__ = [
    "RR_BACKENDS",
    "RR_SWITCHES",
    "Issue",
    "KernelChoice",
    "Option",
    "Setting",
    "all_effective",
    "apply_settings",
    "as_utf8",
    "default_ini",
    "effective",
    "effective_values",
    "encoding_fault",
    "find_option",
    "get_value",
    "kernel_choice",
    "merge",
    "options_for",
    "parse_assignment",
    "requested_settings",
    "routing_faults",
    "rr_backend",
    "rr_backend_settings",
    "set_values",
    "validate",
    "validate_optiscaler",
]
