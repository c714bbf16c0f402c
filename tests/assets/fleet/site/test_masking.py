import pytest

from assets.fleet.site.masking import masked_url


@pytest.mark.parametrize(
    "url",
    [
        "https://a.example/s/{Zk3pQ9vT2mXw}/mcp",
        "https://a.example/{0f8fad5b-d9cb-469f-a165-70867728950e}/sse",
        "https://a.example/mcp/{9b74c9897bac770ffc029102a200c5de}",
        "https://a.example/{sk-ak-abcdefghijkl}/mcp",
        "https://a.example/{xKqPzLmWvRtYbNcD}/mcp",
        "https://a.example/api-key/{hunter2}/mcp",
        "https://a.example/mcp?profile=work&config={eyJhIjoiYiJ9%3D}",
        "https://a.example/mcp?sig={open-sesame}&v=2",
        "https://{9b74c9897bac770ffc029102a200c5de}.tunnel.example/mcp",
    ],
)
def test_what_looks_like_a_secret_is_masked(url):
    before, _, after = url.replace("}", "{").split("{")
    assert masked_url(url.replace("{", "").replace("}", "")) == f"{before}•••{after}"


@pytest.mark.parametrize(
    "url",
    [
        "https://a.example:8443/v1/mcp",
        "https://a.example/@acme/internationalization-tools/mcp",
        "https://a.example/2025-06-18/auth/public/sse?toolsets=issues,pull_requests",
        "https://a1b2c3d4e5.execute-api.eu-west-1.example/ModelContextProtocol/s3-to-r2",
        "https://a.example/%E5%A4%A9%E6%B0%94%E9%A2%84%E6%8A%A5/mcp",
    ],
)
def test_names_are_left(url):
    assert masked_url(url) == url
