"""The admin API."""

import stat

import pytest

LIST = "/api/v1/allowlist"


@pytest.fixture
async def replica(on):
    return await on.serve(role="ingress", MENSHEN_ADMINS="", MENSHEN_ALLOWED_USERS="slack:UANN")


async def pages(on, replica, path):
    items, query = [], {"limit": 2}
    while True:
        status, page = await on.api(replica, "GET", path, params=query)
        assert status == 200 and len(page["items"]) <= 2
        items += page["items"]
        if page["next"] is None:
            return items
        query["cursor"] = page["next"]


@pytest.mark.parametrize("token", [None, "wrong", "wröng"])
async def test_every_route_needs_the_token(on, replica, token):
    for method, path in [("GET", LIST), ("GET", "/api/v1/audit"), ("GET", "/%61pi/v1/audit")] + [
        (method, f"{LIST}/slack:UEVE") for method in ("PUT", "DELETE")
    ]:
        status, body = await on.api(replica, method, path, token, json={"role": "admin"})
        assert status == 401 and "MENSHEN_ADMIN_TOKEN" in body["error"]


async def test_a_token_is_generated_once_and_kept_private(on):
    first = await on.serve(role="ingress", MENSHEN_ADMIN_TOKEN="")
    file = on.folder / "data" / "admin-token"
    token = file.read_text().strip()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600 and len(token) >= 32
    for replica in (first, await on.serve(role="ingress", MENSHEN_ADMIN_TOKEN="")):
        assert (await on.api(replica, "GET", LIST, token))[0] == 200
        assert (await on.api(replica, "GET", LIST))[0] == 401


async def test_entries_are_granted_listed_revoked_and_audited(on, replica):
    people = [f"feishu:ou_{n}" for n in range(4)]
    for person in people:
        grant = {"role": "operator", "expires_at": "2099-01-31T08:00:00+08:00"}
        status, entry = await on.api(replica, "PUT", f"{LIST}/{person}", json=grant)
        assert (status, entry["expires_at"], entry["granted_by"]) == (200, "2099-01-31T00:00:00Z", "api")
    assert await on.api(replica, "DELETE", f"{LIST}/{people[0]}") == (204, None)

    listed = [(entry["principal"], entry["role"], entry["fixed"]) for entry in await pages(on, replica, LIST)]
    assert listed == [(p, "operator", False) for p in people[1:]] + [("slack:UANN", "member", True)]
    records = [
        (record["action"], record["principal"]) for record in await pages(on, replica, "/api/v1/audit")
    ]
    assert records == [("revoke", people[0])] + [("grant", person) for person in reversed(people)]


async def test_errors_are_json_and_name_the_cause(on, replica):
    await on.api(replica, "PUT", f"{LIST}/slack:UROOT", json={"role": "admin"})
    eve = f"{LIST}/slack:UEVE"
    for method, path, body, status, cause in [
        ("PUT", f"{LIST}/eve", '{"role": "member"}', 400, "not a principal"),
        ("PUT", eve, '{"role": "boss"}', 400, "not a role"),
        ("PUT", eve, "{}", 400, "role"),
        ("PUT", eve, '{"role": "member", "expires": "1d"}', 400, "expires"),
        ("PUT", eve, '{"role": "member", "expires_at": "soon"}', 400, "expiry"),
        ("PUT", eve, "{", 400, "JSON"),
        ("PUT", eve, "[" * 100_000, 400, "JSON"),
        ("PUT", eve, " " * (2**20 + 1), 413, "MENSHEN_MAX_BODY_BYTES"),
        ("DELETE", eve, "", 404, "not on the allowlist"),
        ("DELETE", f"{LIST}/slack:UANN", "", 409, "MENSHEN_ALLOWED_USERS"),
        ("DELETE", f"{LIST}/slack:UROOT", "", 409, "last admin"),
        ("GET", f"{LIST}?limit=0", "", 400, "limit"),
        ("GET", "/api/v1/audit?cursor=x", "", 400, "cursor"),
        ("POST", LIST, "", 405, "Not Allowed"),
        ("GET", "/nowhere", "", 404, "Not Found"),
    ]:
        got, reply = await on.api(replica, method, path, data=body)
        assert got == status and cause in reply["error"], (method, path, reply)
