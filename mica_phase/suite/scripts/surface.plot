# Draws a surface with its contours, and hides the lines behind it.
set terminal svg
set isosamples 130
set samples 130
set hidden3d
set contour
splot sin(sqrt(x**2 + y**2)) / sqrt(x**2 + y**2 + 0.1)
