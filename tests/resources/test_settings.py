import pytest

from resources.errors import UsageError
from resources.settings import load_settings


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_environment_beats_dotenv_which_beats_the_file(folder, monkeypatch):
    (folder / "edgekeeper.toml").write_bytes(b"\xef\xbb\xbf[probe]\r\nshards = 1\r\nbatch = 1\r\nconcurrency = 1\r\n")
    dotenv = (
        "\ufeffEDGEKEEPER_PROBE__SHARDS=2\r\nexport EDGEKEEPER_PROBE__BATCH='2'\r\nOTHER=x\r\nEDGEKEEPER_BUCKET=\r\n"
    )
    (folder / ".env").write_text(dotenv + "CLOUDFLARE_API_TOKEN=secret\n", "utf-8")
    monkeypatch.setenv("EDGEKEEPER_PROBE__SHARDS", "3")
    monkeypatch.setenv("EDGEKEEPER_PROBE__ALLOW", "127.0.0.0/8, ::1")
    settings = load_settings()
    assert (settings.probe.shards, settings.probe.batch, settings.probe.concurrency, settings.bucket) == (3, 2, 1, None)
    assert list(map(str, settings.probe.allow)) == ["127.0.0.0/8", "::1/128"]
    assert settings.cloudflare_api_token.get_secret_value() == "secret"
    assert "secret'" not in repr(settings)

    for name, value in settings.handed_down().items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("EDGEKEEPER_PROBE__SHARDS", "9")  # As Dagster's own reading of `.env` would.
    assert load_settings().model_dump() == settings.model_dump()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("bucket = ", "not valid TOML"),
        ("buckit = 'x'", "buckit .* no such setting"),
        ("[probe]\nshards = -1", r"probe.shards \(edgekeeper.toml\)"),
        ("[probe]\nallow = 'everywhere'", "probe.allow .*'everywhere'"),
        ("[r2]\nendpoint = 'example.org'", "r2.endpoint .* http"),
    ],
)
def test_a_mistake_is_named_in_one_line(folder, text, cause):
    (folder / "edgekeeper.toml").write_text(text)
    with pytest.raises(UsageError, match=cause) as mistake:
        load_settings()
    assert "\n" not in str(mistake.value)


@pytest.mark.parametrize("name", ["DB__OPS", "PROBE__SHARDS", "R2__ACCESS_KEY_ID"])
def test_a_variable_with_one_underscore_too_few_is_not_passed_over(monkeypatch, name):
    monkeypatch.setenv(f"EDGEKEEPER_{name.replace('__', '_')}", "1")
    with pytest.raises(UsageError, match=f"EDGEKEEPER_{name}"):
        load_settings()


def test_the_home_folder_is_for_its_owner_only(folder):
    (folder / ".edgekeeper").mkdir(mode=0o755)
    assert load_settings().private_home().stat().st_mode & 0o777 == 0o700
