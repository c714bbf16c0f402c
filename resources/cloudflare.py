"""From the address of something on Cloudflare's REST API to what a request to it needs."""

import re
from dataclasses import dataclass, field

import httpx

from resources.database.budget import RequestBudget
from resources.errors import UsageError
from resources.settings import Settings

CLOUDFLARE_API = "https://api.cloudflare.com/"


@dataclass(frozen=True)
class Endpoint:
    url: str
    budget: RequestBudget
    token: str = field(repr=False)  # Empty unless the URL is Cloudflare's own.


def find_endpoint(
    settings: Settings, variable: str, address: str, scheme: str, path: str, *, for_probes: bool = False
) -> Endpoint | None:
    """The address is `<scheme>://<id>`, or a URL that ends in `<path>/<id>`. None if it is neither."""
    url, product = address.rstrip("/"), scheme.upper()
    if found := re.fullmatch(rf"{scheme}://([\w-]+)", url):
        if not settings.cloudflare_account_id:
            raise UsageError(f"{variable} is on {product}, so CLOUDFLARE_ACCOUNT_ID must be set.")
        url = f"{CLOUDFLARE_API}client/v4/accounts/{settings.cloudflare_account_id}/{path}/{found[1]}"
    if not re.fullmatch(rf"https?://[^\s/]+(/\S*)?/{path}/[\w-]+", url):
        return None
    try:
        httpx.URL(url)
    except httpx.InvalidURL:
        return None
    token = ""
    if url.startswith(CLOUDFLARE_API):
        token = settings.cloudflare_api_token.get_secret_value() if settings.cloudflare_api_token else ""
        if not re.fullmatch(r"[!-~]+", token):
            raise UsageError(f"{variable} is on {product}, so CLOUDFLARE_API_TOKEN must be set to a token.")
    redis = settings.cluster.redis
    budget = RequestBudget(
        settings.d1.requests_per_five_minutes,
        settings.private_home(),
        for_probes=for_probes,
        token=token,
        redis_url=redis.get_secret_value() if redis else None,
    )
    return Endpoint(url, budget, token)
