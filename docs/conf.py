import os
import shutil
from pathlib import Path

from docutils import nodes
from sphinx.util.logging import getLogger

import bayescov as bc

project = html_title = "bayescov"
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False
html_static_path = ["_static"]
html_css_files = ["notebooks.css"]
exclude_patterns = ["_build", "jupyter_execute"]
default_role = "code"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
# Sphinx's own fields would drop the underscore of "classes_", and garble "b, scale".
napoleon_use_param = napoleon_use_rtype = False
napoleon_custom_sections = [("Attributes", "params_style")]
myst_heading_anchors = 3

nb_execution_mode = "force"
nb_execution_timeout = 900
nb_execution_in_temp = True
nb_execution_raise_on_error = True
nb_execution_show_tb = True
nb_output_stderr = "warn"  # so that -W fails on a warning in a cell
nb_merge_streams = True
os.environ.pop("MPLBACKEND", None)  # it would take the figures out of the notebooks

# Sphinx reads nothing outside this folder.
DOCS = Path(__file__).parent
shutil.rmtree(DOCS / "notebooks", ignore_errors=True)
shutil.copytree(DOCS.parent / "notebooks", DOCS / "notebooks", ignore=shutil.ignore_patterns(".*"))


def require_a_figure(app, doctree):
    if app.env.docname.startswith("notebooks/") and not any(doctree.findall(nodes.image)):
        getLogger(__name__).warning("The notebook drew no figure.", location=app.env.docname)


def list_priors(app, docname, source):
    """So that exporting a prior is enough to document it."""
    exported = (getattr(bc, name) for name in bc.__all__)
    priors = [one for one in exported if isinstance(one, type) and bc.Prior in one.__mro__[1:]]
    entries = "\n".join(f".. autoclass:: bayescov.{prior.__name__}" for prior in priors)
    source[0] = source[0].replace(".. every prior", entries)


def setup(app):
    app.connect("source-read", list_priors)
    app.connect("doctree-read", require_a_figure)
