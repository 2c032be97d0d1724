"""Sphinx's settings for the site."""

project = html_title = "Pi + Jev cookbook"
extensions = ["myst_nb", "cookbook.site.editions", "cookbook.site.search"]

nb_execution_mode = "off"
nb_merge_streams = True
myst_heading_anchors = 3
highlight_language = "none"
smartquotes = False
suppress_warnings = ["toc.not_included"]  # the menu comes from contents.py, not from a toctree

html_theme = "furo"
templates_path = ["templates"]
html_static_path = ["static"]
html_css_files = ["site.css"]
html_js_files = ["site.js"]
html_copy_source = html_show_copyright = html_use_index = False
pygments_style, pygments_dark_style = "default", "github-dark"

# The palette's blue, darker on white and lighter on black: text needs a contrast of 4.5:1.
html_theme_options = {
    f"{theme}_css_variables": {
        f"color-brand-{use}": blue for use in ("primary", "content", "visited")
    }
    for theme, blue in {"light": "#1f5fbf", "dark": "#7fb0f5"}.items()
}
