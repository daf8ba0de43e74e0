"""A run, or several, as one HTML page and as figures for papers."""

FIGURE_FORMATS = ("svg", "pdf")
