"""What validation explains."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from d4r_runtime.config import validate, validate_optiscaler
from support.needs import reference_data


@pytest.mark.parametrize(
    ("dialect", "text", "line", "severity", "words"),
    [
        ("shim", "[RayReconstruction]\n\nBackend = off", 3, "problem", "leaves Ray Reconstruction on"),
        ("shim", "[Kernels]\nNativeKernels = yes", 2, "problem", "reads it as off. Write on."),
        ("shim", "[RayReconstruction]\nEnable = no", 2, "problem", "reads it as auto. Write false."),
        ("shim", '[DLSS]\nModel = "M"', 2, "problem", "quotes"),
        ("hip", "[DLSS]\nModel = \u201cM\u201d", 2, "problem", "quotes"),
        ("hip", '[Paths]\nCacheDir = "D:\\my cache"', 2, "problem", "Write D:\\my cache."),
        ("shim", "[RayReconstruction]\nFsrDetail = 0,5", 2, "problem", "decimal comma"),
        ("hip", "[RayReconstruction]\nFsrDetail = 0,5", 2, "problem", "reads it as 0. Write 0.5."),
        ("shim", "[DLSS]\nModel = M\u00a0", 2, "problem", "invisible"),
        ("shim", "[DLSS]\nModel = M;fast", 2, "problem", "no space before it"),
        ("hip", "[Paths]\nNativeDir = auto.", 2, "problem", "takes it for a path"),
        ("shim", "\r\n", None, "note", "empty"),
        ("shim", "[Engine]\nNetwork = HIP", 2, "problem", "lower case"),
        ("shim", "[Debug]\nLog = normal", 2, "problem", "a file called normal"),
        ("shim", "[Paths]\nRocmDir = Z:\\opt\\rocm", 2, "problem", "takes a Linux one"),
        ("shim", "[Kernels]\nPreferAcuracy = true", 2, "problem", "Did you mean Kernels.PreferAccuracy?"),
        ("shim", "[Kernel]\nNativeFp8 = true", 2, "problem", "Did you mean Kernels.NativeFp8?"),
        ("shim", "[DLSS]\nModel: M", 2, "problem", "Write Model = M."),
        ("shim", "Model = M\n[DLSS]", 1, "problem", "above the first section"),
        ("shim", "[DLSS] Model = M", 1, "problem", "a line of its own"),
        ("shim", "[Env]\nD4R_PROFILE = 1", 2, "problem", "Debug.Profile sets that variable first"),
        ("shim", "[Env]\nd4r_cuda_verbose = 1", 2, "problem", "Write D4R_CUDA_VERBOSE."),
        ("shim", "[DLSS]\nModel = M\nmodel = auto", 3, "note", "lines 2 and 3, and the game uses K"),
        ("hip", "[Debug]\nLog = verbose\nLog = normal", 3, "note", "the game uses verbose"),
        ("shim", "[Identity]\nSpoofGpu = 0\nSpoofGpu = 1", 3, "note", "d4r_boot.dll may use 0"),
        ("shim", "[Identity]\nSpoofGpu = true ; why", 2, "note", "d4r_boot.dll may take the comment"),
        ("shim", "[Mine]\nColour = red", 2, "note", "not an option"),
        ("hip", "[Kernels]\nPreferAccuracy = true", 2, "note", "ignores Kernels.PreferAccuracy"),
        ("shim", "[DLSS]\nuse M here", 2, "note", "no ="),
    ],
)
def test_a_silent_misreading_is_explained(dialect, text, line, severity, words):
    (issue,) = validate(text.encode(), dialect)
    assert (issue.line, issue.severity) == (line, severity)
    assert words in f"{issue.message} {issue.remedy}"


def test_a_utf16_file_is_reported_along_with_what_it_hides():
    encoding, value = validate("[DLSS]\r\nModel = Q\r\n".encode("utf-16"), "shim")
    assert "UTF-16" in encoding.message
    assert "--repair" in encoding.remedy
    assert value.line == 2


def test_a_key_that_the_release_ships_is_not_a_typo():
    data = b"[RayReconstruction]\nFsrDetails = 1\n"
    assert validate(data, "shim")
    assert validate(data, "shim", shipped=data) == []


def test_a_sibling_packages_key_is_noted_only_when_it_is_used():
    assert validate(b"[Paths]\nRocmDir = auto\n", "shim", "WN") == []
    (issue,) = validate(b"[Paths]\nRocmDir = /opt/rocm\n", "shim", "WN")
    assert "ignores Paths.RocmDir" in issue.message


def test_a_file_of_nonsense_gives_a_bounded_list():
    data = b"[A]\n" + b"".join(b"Key%d = 1\n" % number for number in range(5000))
    assert len(validate(data, "shim")) == 100


WORDS = [
    b"[DLSS]\n",
    b"[Env]\n",
    b"[Paths]\n",
    b"Model",
    b"CacheDir",
    b"=",
    b"\n",
    b"\r",
    b'"',
    b"\xff",
    b"\0",
]


@given(st.lists(st.sampled_from(WORDS), max_size=20).map(b"".join), st.sampled_from(["shim", "hip"]))
def test_any_bytes_give_issues_with_a_remedy(data, dialect):
    for issue in validate(data, dialect) + validate_optiscaler(data, b"[DLSS]\nModels=1"):
        assert issue.message
        assert issue.remedy


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("Scael=1", "Did you mean Menu.Scale?"),
        ("Scale=1,5", "Write 1.5."),
        ("Scale=\uff41uto", "Write auto."),
        ('Scale="1"', "Write 1."),
    ],
)
def test_optiscaler_slips_are_noted(line, words):
    (issue,) = validate_optiscaler(f"[Menu]\n{line}".encode(), b"[Menu]\nScale=auto")
    assert issue.remedy == words


@pytest.mark.parametrize("name", ["OptiScaler-0.9.4.ini", "OptiScaler-2025-07.ini"])
def test_a_real_optiscaler_file_has_no_issues(name):
    data = (reference_data("optiscaler") / name).read_bytes()
    assert validate_optiscaler(data, data) == []
