@echo off
rem Runs launch.py, which stands beside this file, with the first Python that is new enough.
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
goto ended

:run
%D4R_PYTHON% "%~dp0launch.py" %*
set "D4R_STATUS=%errorlevel%"

:ended
shift

:finish
rem A double-click passes nothing and a drop passes only full paths. Their window would close unread.
if "%~1"=="" goto hold
if /i not "%~1"=="%~f1" exit /b %D4R_STATUS%
shift
goto finish

:hold
pause
exit /b %D4R_STATUS%
