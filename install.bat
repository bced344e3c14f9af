@echo off
rem Runs d4r-install from this checkout, in a private virtual environment that is made on first use.
rem Paths stay quoted and out of bracketed blocks, because folder names hold spaces and punctuation.
setlocal DisableDelayedExpansion
set "D4R_PYTHON=python.exe"
%D4R_PYTHON% -c "import tomllib" >nul 2>nul
if "%errorlevel%"=="0" goto run
set "D4R_PYTHON=py.exe -3"
%D4R_PYTHON% -c "import tomllib" >nul 2>nul
if "%errorlevel%"=="0" goto run
echo d4r-suite needs Python 3.11 or newer. Install it, or use a release zip. 1>&2
set "D4R_STATUS=1"
goto finish

:run
%D4R_PYTHON% "%~dp0scripts\launch.py" d4r-install %*
set "D4R_STATUS=%errorlevel%"

:finish
rem A double-click passes no arguments, and its window would close before anyone could read it.
if "%~1"=="" pause
exit /b %D4R_STATUS%
