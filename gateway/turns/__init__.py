"""One message's path: `intake` stores it, `runner` takes it from the queue, and `responder` answers it."""
