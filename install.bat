@echo off
rem Runs d4r-install from this checkout, in a private virtual environment that is made on first use.
"%~dp0scripts\launch.bat" d4r-install %*
