"""The bucket's changes as an asset, with the check that they are being applied."""

from collections.abc import Iterator

import dagster as dg

from assets.steps import records_errors
from assets.storage.follow.lag import KEEPS_UP, keeps_up
from resources.services import Databases, Services, Stores

CHANGES = dg.AssetSpec(
    KEEPS_UP.key.asset_key,
    description="One event for each object that may have changed. Its observations show the lag and the backlog.",
    group_name="bucket",
)


@dg.multi_asset_check(specs=[KEEPS_UP.spec()])
@records_errors
def check_following(
    databases: dg.ResourceParam[Databases], stores: dg.ResourceParam[Stores]
) -> Iterator[dg.AssetCheckResult]:
    yield KEEPS_UP.output(keeps_up(Services.using(databases, stores)))
