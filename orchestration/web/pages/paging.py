"""Long lists come a page at a time."""

from starlette.requests import Request

PER_PAGE = 50
_LAST_PAGE = 1_000_000


def page_number(request: Request) -> int:
    given = request.query_params.get("page", "")
    return min(max(int(given[:9]), 1), _LAST_PAGE) if given.isascii() and given.isdigit() else 1
