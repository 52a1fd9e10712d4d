"""`/stop` and `/usage`."""

from gateway.access.entries import Role
from gateway.commands.call import Call, Usage
from gateway.queue.jobs import Lane, line_of
from gateway.turns.outcome import Outcome
from gateway.words import Problem


async def stop(call: Call, arguments: str) -> Outcome:
    message = call.message  # Whatever follows the word, someone who says stop means it.
    running = await call.services.queue.running(line_of(Lane.TURNS, message))
    # A late redelivery arrives during a turn that was asked after it.
    if not running or running.id != call.turn.stops or running.message.sent_at > message.sent_at:
        raise Problem("nothing_to_stop")
    own = running.message.sender.principal == message.sender.principal
    if not own and call.admission.entry.role is not Role.ADMIN:
        raise Problem("not_yours_to_stop")
    return Outcome(call.say("stopping"), running.stop)


async def usage(call: Call, arguments: str) -> Outcome:
    if arguments:
        raise Usage
    own, shared = budgets = call.services.budgets.today(call.message.sender.principal)
    used, used_by_all = await call.services.budgets.spent(budgets)
    return Outcome(call.say("tokens", used=used, limit=own.limit, all=used_by_all, all_limit=shared.limit))
