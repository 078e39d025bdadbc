"""The pages' templates, which escape all that they are given."""

from jinja2 import Environment, PackageLoader, StrictUndefined

TEMPLATES = Environment(
    loader=PackageLoader("ife.report", "."), autoescape=True, undefined=StrictUndefined
)
