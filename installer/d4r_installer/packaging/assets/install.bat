@echo off
rem Runs d4r-install with the given arguments.
rem Paths stay quoted and out of bracketed blocks, because folder names hold spaces and punctuation.
setlocal DisableDelayedExpansion
set "D4R_STATUS=1"
rem An update that was cut off may have left the program one step short of its place.
if not exist "%~dp0d4r-install.exe" move "%~dp0.update\d4r-install.exe" "%~dp0d4r-install.exe" >nul 2>nul
if exist "%~dp0d4r-install.exe" goto run
echo d4r-install.exe is missing. Unpack the whole zip, then try again. 1>&2
goto finish

:run
rem An update replaces this file while it runs. A goto finds its label in the new one, which must keep it.
"%~dp0d4r-install.exe" %* & goto ended

:ended
set "D4R_STATUS=%errorlevel%"

:finish
rem A double-click passes nothing and a drop passes only full paths. Their window would close unread.
if "%~1"=="" goto hold
if /i not "%~1"=="%~f1" exit /b %D4R_STATUS%
shift
goto finish

:hold
pause
exit /b %D4R_STATUS%
