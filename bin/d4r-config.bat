@"%~dp0..\scripts\launch.bat" d4r-config %*
