"""The OptiScaler keys that lead a game to d4r."""

import os

import pytest

from d4r_runtime.config import routing_faults, set_values
from d4r_runtime.kinds import KINDS
from support.packages import make_package

NGX = "Libraries.NvngxPath"
HOST = "d4r\\fg\\dlssg\\nvngx.dll_dlssg_host.dll"


def faults(game, values, tag="L", **options):
    make_package(game, tag, targets=(), **options)
    return routing_faults(set_values((game / "OptiScaler.ini").read_bytes(), values), KINDS[tag], game)


def as_windows_path(path):
    return str(path) if os.name == "nt" else "Z:" + str(path).replace("/", "\\")


@pytest.mark.parametrize("tag", ["L", "WN", "WH"])
def test_a_shipped_file_routes(tmp_path, tag):
    assert faults(tmp_path, {}, tag) == {}


@pytest.mark.parametrize("path", [".\\d4r\\nvngx.dll", "D4R/NVNGX.DLL"])
def test_any_spelling_of_the_path_routes(tmp_path, path):
    assert faults(tmp_path, {NGX: path}) == {}


def test_an_absolute_path_routes_only_into_this_game(tmp_path):
    game = tmp_path / "A Game"
    assert faults(game, {NGX: as_windows_path(game / "d4r")}, "WH") == {}
    assert faults(game, {NGX: as_windows_path(tmp_path / "moved" / "d4r")}, "WH") == {NGX: "d4r"}


def test_nvidias_core_is_not_the_shim(tmp_path):
    assert faults(tmp_path, {NGX: "d4r\\ngx\\_nvngx.dll"}) == {NGX: "d4r\\nvngx.dll"}


def test_frame_generation_keeps_its_route(tmp_path):
    files = {HOST.replace("\\", "/"): b"MZ", "d4r/d4r.ini": b"[FrameGeneration]\nBackend = dlssg\n"}
    assert faults(tmp_path, {NGX: HOST}, files=files) == {}
    assert faults(tmp_path, {NGX: "auto"}, files=files) == {NGX: HOST}


def test_auto_is_right_where_it_means_the_same(tmp_path):
    values = dict.fromkeys(["DLSS.Enabled", "Inputs.EnableDlssInputs", "Upscalers.Dx12Upscaler"], "auto")
    assert faults(tmp_path, values) == {"Upscalers.Dx12Upscaler": "dlss"}


def test_a_key_that_old_builds_lack_is_not_demanded(tmp_path):
    assert faults(tmp_path, {"fakenvapi.UseFakenvapi": None}) == {}
    assert faults(tmp_path, {"fakenvapi.UseFakenvapi": None}, "WN") == {"fakenvapi.UseFakenvapi": "true"}


def test_a_value_that_the_release_ships_stands(tmp_path):
    shipped = b"[Upscalers]\nDx12Upscaler=dlss\n[Libraries]\nNvngxPath=d4r\\nvngx.dll\n"
    shipped += b"[Hooks]\nHookOriginalNvngxOnly=auto\n"
    assert routing_faults(shipped, KINDS["L"], tmp_path, shipped) == {}
    saved = set_values(shipped, {"Upscalers.Dx12Upscaler": "auto"})
    assert routing_faults(saved, KINDS["L"], tmp_path, shipped) == {"Upscalers.Dx12Upscaler": "dlss"}
