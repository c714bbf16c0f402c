"""Starts jobs as Dagster's own UI does, through its GraphQL API, so that they take their turn in the run queue."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import anyio.from_thread
import dagster as dg
import httpx
from starlette.types import ASGIApp

from resources.errors import EdgekeeperError

ACTION_TAG = "edgekeeper/button"  # A run's tag: what the button that launched it said.

_FIRST_IN_THE_QUEUE = {"dagster/priority": "10"}  # A person is waiting.
_REPOSITORY = {"repositoryLocationName": "edgekeeper", "repositoryName": "__repository__"}
_LAUNCH = """mutation ($run: ExecutionParams!) { launchRun(executionParams: $run) {
    __typename
    ... on LaunchRunSuccess { run { id } }
    ... on RunConfigValidationInvalid { errors { message } }
    ... on Error { message }
} }"""
_CHECKS = "{ assetNodes { assetKey { path } assetChecksOrError { ... on AssetChecks { checks { name } } } } }"


@dataclass(frozen=True)
class Launch:
    title: str
    job: str
    run_config: Mapping[str, Any] = field(default_factory=dict)
    tags: Mapping[str, str] = field(default_factory=dict)
    assets: Sequence[dg.AssetKey] | None = None
    checks: Sequence[dg.AssetCheckKey] | None = None


class Launcher(Protocol):
    @property
    def check_keys(self) -> list[dg.AssetCheckKey]: ...

    def launch(self, launch: Launch) -> str:
        """Returns the run's id."""


class GraphqlLauncher:
    """Call it from a worker thread of the server that runs `dagster_app`."""

    def __init__(self, dagster_app: ASGIApp) -> None:
        self._transport = httpx.ASGITransport(dagster_app)

    @cached_property
    def check_keys(self) -> list[dg.AssetCheckKey]:
        if not (nodes := self._ask(_CHECKS)["assetNodes"]):
            raise EdgekeeperError("Dagster has not loaded the definitions. Its Deployment page says why.")
        return [
            dg.AssetCheckKey(dg.AssetKey(node["assetKey"]["path"]), check["name"])
            for node in nodes
            for check in node["assetChecksOrError"].get("checks", ())
        ]

    def launch(self, launch: Launch) -> str:
        selector: dict[str, Any] = _REPOSITORY | {"jobName": launch.job}
        if launch.assets is not None:
            selector["assetSelection"] = [{"path": key.path} for key in launch.assets]
        if launch.checks is not None:
            checks = [{"assetKey": {"path": key.asset_key.path}, "name": key.name} for key in launch.checks]
            selector["assetCheckSelection"] = checks
        given = {**launch.tags, **_FIRST_IN_THE_QUEUE, ACTION_TAG: launch.title}
        tags = [{"key": name, "value": value} for name, value in given.items()]
        run = {"selector": selector, "runConfigData": launch.run_config, "executionMetadata": {"tags": tags}}
        answer = self._ask(_LAUNCH, run=run)["launchRun"]
        if "run" not in answer:
            cause = answer.get("errors", [answer])[0].get("message", answer["__typename"])
            raise EdgekeeperError(f"Dagster did not start {launch.job}: {cause.splitlines()[0]}")
        return str(answer["run"]["id"])

    def _ask(self, query: str, **variables: Any) -> Any:
        async def post() -> httpx.Response:
            async with httpx.AsyncClient(transport=self._transport, base_url="http://localhost") as client:
                return await client.post("/graphql", json={"query": query, "variables": variables})

        reply = anyio.from_thread.run(post).json()
        if errors := reply.get("errors"):
            raise EdgekeeperError(f"Dagster could not answer: {errors[0]['message'].splitlines()[0]}")
        return reply["data"]
