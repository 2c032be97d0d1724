"""Sphinx's settings for the site."""

from pi_jev_demo.display import PALETTE

project = html_title = "Pi + Jev cookbook"
extensions = ["myst_nb", "cookbook.site.editions", "cookbook.site.search"]

nb_execution_mode = "off"
nb_merge_streams = True
myst_heading_anchors = 3
highlight_language = "none"
smartquotes = False

html_theme = "furo"
templates_path = ["templates"]
html_static_path = ["static"]
html_css_files = ["site.css"]
html_copy_source = html_show_copyright = html_use_index = False
pygments_style, pygments_dark_style = "default", "github-dark"

_COLOURS = {f"color-brand-{use}": PALETTE["blue"] for use in ("primary", "content", "visited")}
html_theme_options = {"light_css_variables": _COLOURS, "dark_css_variables": _COLOURS}
