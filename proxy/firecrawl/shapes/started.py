"""The reply to the start of a job: its id."""

import re

import msgspec

from proxy.firecrawl.shapes.decoded import StartEnvelope
from proxy.firecrawl.shapes.reply import Reply, decode, not_firecrawl

# An id goes into paths, logs and the store, so it may hold only harmless characters.
is_job_id = re.compile(r"[A-Za-z0-9_-]{1,128}").fullmatch

_decoder = msgspec.json.Decoder(StartEnvelope)


def read_start(body: bytes) -> Reply:
    body, found, _ = decode(body, _decoder, None)
    if not is_job_id(found.id):
        raise not_firecrawl()
    return Reply(body, {}, 0, None)


def id_in(reply: Reply) -> str:
    return _decoder.decode(reply.body).id.lower()
