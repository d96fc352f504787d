project = "bayescov"
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
exclude_patterns = ["_build"]
default_role = "code"
autodoc_typehints = "none"
napoleon_use_ivar = True
myst_heading_anchors = 2
