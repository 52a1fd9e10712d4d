"""Who gets in, and how admins change that."""

import asyncio
import re
from datetime import UTC, datetime, timedelta

from tests.deployment import Chat, unique
from tests.fakes.model import Hold
from tests.fakes.server import until

REFUSED = "not on this bot's allowlist"


async def audit(on, replica):
    _, page = await on.api(replica, "GET", "/api/v1/audit")
    return [(record["action"], record["actor"], record.get("principal")) for record in page["items"]]


async def test_an_empty_allowlist_admits_no_one(on, fake):
    chat = Chat(on, fake, await on.serve(fake, MENSHEN_ADMINS="", MENSHEN_ALLOWED_USERS=""))
    assert REFUSED in await chat.reply_to("root", "hello")


async def test_a_stranger_is_told_once_and_admins_get_one_request(on, chat, fake, settled, stored):
    await asyncio.gather(*(chat.send("eve", f"my password is walrus-{n}") for n in range(4)))
    await settled()
    assert sorted(m.chat for m in fake.shown) == sorted([fake.direct("eve"), fake.direct("root")])
    assert "walrus" not in await stored() + str(fake.shown)
    assert await audit(on, chat.replica) == [("refusal", fake.principal("eve"), None)] * 4

    [request] = [m.text for m in fake.shown if m.chat == fake.direct("root")]
    assert "Admitted" in await chat.reply_to("root", re.search("`(.allow approve .*?)`", request)[1])
    await chat.ask("eve")


async def test_a_change_holds_on_every_replica_at_once(on, chat, fake):
    other = Chat(on, fake, await on.serve(fake))
    await chat.reply_to("root", "/allow add @[eve] @[dan] operator 30d")
    assert "operator until" in await other.reply_to("dan", "/whoami")
    await other.ask("eve")
    await chat.reply_to("root", "/allow remove @[eve]")
    assert REFUSED in await other.reply_to("eve", "hello")
    root, eve = fake.principal("root"), fake.principal("eve")
    changes = [record for record in await audit(on, other.replica) if record[2] == eve]
    assert changes == [("revoke", root, eve), ("grant", root, eve)]


async def test_only_admins_manage_the_list(on, chat, fake):
    await chat.reply_to("root", "/allow add @[dan] operator")
    for user in ("ann", "dan"):
        assert "needs the role admin" in await chat.reply_to(user, "/allow add @[eve]")
        assert "allow" not in await chat.reply_to(user, "/help")
        assert ("refusal", fake.principal(user), None) in await audit(on, chat.replica)
    assert REFUSED in await chat.reply_to("eve", "/allow add @[eve]")
    await until(lambda: fake.holding("asked for access"))
    assert "allow add" in await chat.reply_to("root", "/help")


async def test_the_list_is_shown_only_in_private(chat, fake):
    assert fake.principal("ann") in await chat.reply_to("root", "/allow list")
    assert fake.principal("ann") not in await chat.reply_to("root", "/allow list", "team")


async def test_mistakes_in_allow_are_named_and_change_nothing(on, chat):
    for text, cause in {
        "/allow": "Usage",
        "/allow add operator": "Usage",
        "/allow add @[eve] boss": "not a role",
        "/allow add @[eve] 01/02/2031": "not a clear expiry",
        "/allow add @[eve] 2001-01-01": "already passed",
        "/allow add @[eve] @eve": "not a principal",
        "/allow add here admin": "can only be members",
        "/allow remove @[ann]": "MENSHEN_ALLOWED_USERS",
        "/allow remove @[eve]": "not on the allowlist",
    }.items():
        assert cause in await chat.reply_to("root", text, unique()), text
    assert "grant" not in str(await audit(on, chat.replica))


async def test_a_whole_chat_admits_its_own_people_there_and_only_there(chat, fake):
    await chat.reply_to("root", "/allow add here", "team")
    await chat.ask("eve", group="team")
    assert REFUSED in await chat.reply_to("eve", "hello")
    assert REFUSED in await chat.reply_to("dan", "hello", "other")
    assert REFUSED in await chat.reply_to("guest", "hello", "team", external=True)
    await chat.reply_to("root", f"/allow add {fake.principal('guest')}")
    await chat.ask("guest", group="team", external=True)


async def test_an_entry_ends_when_it_expires(on, chat, fake):
    expiry = datetime.now(UTC) + timedelta(seconds=1)
    entry = {"role": "member", "expires_at": expiry.isoformat()}
    status, _ = await on.api(chat.replica, "PUT", f"/api/v1/allowlist/{fake.principal('eve')}", json=entry)
    assert status == 200
    await until(lambda: datetime.now(UTC) > expiry)
    assert REFUSED in await chat.reply_to("eve", "hello")


async def test_revocation_stops_running_and_queued_turns_and_waits_for_neither(chat, fake, settled):
    await chat.reply_to("root", "/allow add @[eve]")
    running, queued = chat.expect(Hold(release := asyncio.Event(), "A trade secret")), chat.expect()
    await chat.send("eve", running, "team", thread="t")
    await chat.send("eve", queued, "team", thread="t")
    await until(lambda: chat.model.asked(running))
    assert "Removed" in await chat.reply_to("root", "/allow remove @[eve]", "team", thread="t")
    release.set()
    await settled()
    assert len(fake.holding("Your access has ended")) == 2
    assert not fake.holding("trade secret") and not chat.model.asked(queued)


async def test_bare_feishu_ids_of_any_kind_admit_members(on):
    ids = "ou_kim, on_lee,uid_max"
    chat = Chat(on, on.feishu, await on.serve(on.feishu, ASD_LARK_ALLOWED_USERS=ids))
    for user in ("kim", "lee", "max"):
        assert "as member" in await chat.reply_to(user, "/whoami")
    await chat.ask("lee")
    assert REFUSED in await chat.reply_to("max", "hello", "team", external=True), "user ids are per tenant"


async def test_slash_commands_pass_the_same_gate_and_are_answered_privately(on, settled):
    slack = on.slack
    chat = Chat(on, slack, await on.serve(slack))
    assert await slack.command("eve", "hello", gateway=chat.url)
    await until(lambda: slack.holding(REFUSED))
    assert await slack.command("root", "allow add <@UEVE|eve>", "/menshen", gateway=chat.url)
    await until(lambda: slack.holding("Admitted"))
    marker = chat.expect()
    assert await slack.command("eve", marker, gateway=chat.url)
    await chat.answer(marker)
    assert [m.private for m in slack.shown if m.chat == slack.group("team")] == [True] * 4
    assert len(chat.model.requests) == 1
