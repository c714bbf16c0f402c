"""The code location that `workspace.yaml`, `dg` and `edgekeeper ui` load."""

from orchestration.builder import build_definitions
from resources.services import Services
from resources.settings import load_settings

defs = build_definitions(Services(load_settings()))
