@echo off
rem Runs d4r-install with the given arguments: the frozen program in a release, the source in a checkout.
rem Paths stay quoted and out of bracketed blocks, because folder names hold spaces and punctuation.
setlocal DisableDelayedExpansion
if exist "%~dp0d4r-install.exe" goto frozen
if not exist "%~dp0scripts\launch.py" goto incomplete

set "D4R_PYTHON=py -3"
%D4R_PYTHON% -c "import tomllib" >nul 2>nul
if "%errorlevel%"=="0" goto source
set "D4R_PYTHON=python"
%D4R_PYTHON% -c "import tomllib" >nul 2>nul
if "%errorlevel%"=="0" goto source
echo d4r-suite needs Python 3.11 or newer. Install it, or use a release zip. 1>&2
goto failed

:incomplete
echo d4r-install.exe is missing. Unpack the whole zip, then try again. 1>&2

:failed
set "D4R_STATUS=1"
goto finish

:source
%D4R_PYTHON% "%~dp0scripts\launch.py" d4r-install %*
set "D4R_STATUS=%errorlevel%"
goto finish

:frozen
"%~dp0d4r-install.exe" %*
set "D4R_STATUS=%errorlevel%"

:finish
rem A double-click passes no arguments, and its window would close before anyone could read it.
if "%~1"=="" pause
exit /b %D4R_STATUS%
