import dagster as dg

from resources.services import Services


def definitions(services: Services) -> dg.Definitions:
    return dg.Definitions()
