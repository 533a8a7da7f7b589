"""Reaching the server that takes writes: a single one, a cluster's, or the one Sentinel names."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

from redis.asyncio import ConnectionPool, Redis, RedisCluster, Sentinel, SSLConnection
from redis.asyncio.connection import parse_url
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import ReadOnlyError, RedisClusterException, RedisError, ResponseError

from proxy.limits.store import BadStore, StoreError
from proxy.limits.stores.redis.keys import PREFIX, SHARDED_PREFIX

T = TypeVar("T")
Client = Any  # `Redis` and `RedisCluster` have the same commands, but no common type

TIMEOUT = 2.0  # a caller is refused sooner; this only frees the connection
SENTINEL_TIMEOUT = 0.5  # for each sentinel, so that a dead one soon gives way to the next
ASK_SENTINELS_EVERY = 0.5

_FAILURES = (RedisError, RedisClusterException, OSError)
_FORMS = "redis://HOST:PORT/DB, or redis+sentinel://HOST:PORT,HOST:PORT/NAME/DB"


class Server:
    """It finds out what is behind the URL on first use, since the server may start after us."""

    def __init__(self, url: str) -> None:
        self.prefix = PREFIX
        self._client: Client = None
        self._sentinel: Any = None
        self._watcher: asyncio.Task[None] | None = None
        self._connecting = asyncio.Lock()
        try:
            self._options, self._sentinels, self._primary = _parse(url)
            self._sentinel_login = {
                name: self._options.pop(f"sentinel_{name}", None)
                for name in ("username", "password")
            }
            pool: Any = ConnectionPool(**self._options)
            pool.make_connection()  # which connects to nothing yet, but refuses unknown options
        except (ValueError, TypeError, RedisError):
            raise BadStore(f"the store's url is not usable; write {_FORMS}") from None

    async def run(self, work: Callable[[Client], Awaitable[T]]) -> T:
        """`work` must be safe to repeat, since it runs again after a broken or stale connection."""
        try:
            try:
                return await work(self._client or await self._connect())
            except _FAILURES as error:
                if self._client is None or _is_final(error):
                    raise
            # After a failover, old connections still lead to the old primary. The cluster's
            # client sees to that by itself.
            if isinstance(self._client, Redis):
                await self._client.connection_pool.disconnect(inuse_connections=False)
            return await work(self._client)
        except ResponseError as error:
            is_bad = "FIRESCREEN" in str(error) or "WRONGTYPE" in str(error)
            cause = str(error).removeprefix("FIRESCREEN ").partition(" script:")[0]
            raise (BadStore if is_bad else StoreError)(f"the store refused: {cause}") from None
        except _FAILURES as error:
            raise StoreError(f"the store cannot be reached: {str(error) or 'no answer'}") from None

    async def settings(self) -> dict[str, Any]:
        """The INFO of the server that has our keys. A managed one may keep that to itself."""
        client, where = self._client, {}
        with suppress(*_FAILURES):
            if isinstance(client, RedisCluster):
                where = {"target_nodes": client.get_node_from_key(self.prefix)}
            return dict(await client.info(**where))
        return {}

    async def close(self) -> None:
        if self._watcher:
            self._watcher.cancel()
        for each in (self._client, self._sentinel):
            if each is not None:
                await each.aclose()

    async def _connect(self) -> Client:
        async with self._connecting:
            if self._client is None and self._primary:
                self._client = self._through_sentinels(self._sentinels, self._primary)
            elif self._client is None:
                self._client = await self._identify()
        return self._client

    async def _identify(self) -> Client:
        """Find out what kind of server it is, from its answer to a script on keys of two shards."""
        client: Client = Redis.from_pool(ConnectionPool(**self._options))
        try:
            try:
                await client.eval("return 1", 2, f"{PREFIX}a", f"{PREFIX}b")
            except ResponseError as error:
                if "unknown command" in str(error):
                    return await self._from_sentinel(client)
                if "same slot" not in str(error):
                    raise
                self.prefix = SHARDED_PREFIX
                return await self._from_shard(client)
            return Redis.from_pool(ConnectionPool(**self._options))
        finally:
            await client.aclose()

    async def _from_shard(self, node: Client) -> Client:
        client: Client
        try:
            await node.execute_command("CLUSTER SLOTS")
        except ResponseError:  # a managed service, whose own proxy finds the shard
            client = Redis.from_pool(ConnectionPool(**self._options))
        else:
            client = RedisCluster(require_full_coverage=False, **self._flat_options())
        try:
            await _adopt_unsharded_keys(client)
        except BaseException:
            await client.aclose()
            raise
        return client

    async def _from_sentinel(self, node: Client) -> Client:
        names = sorted(await node.sentinel_masters())
        if len(names) != 1:
            advice = "write redis+sentinel://HOST:PORT/NAME"
            raise BadStore(f"the store's url is a sentinel of {len(names)} primaries; {advice}")
        others = [(each["ip"], each["port"]) for each in await node.sentinel_sentinels(names[0])]
        self._sentinel_login = {name: self._options.get(name) for name in self._sentinel_login}
        first = self._options["host"], self._options.get("port", 6379)
        return self._through_sentinels([first, *others], names[0])

    def _through_sentinels(self, addresses: list[tuple[str, int]], primary: str) -> Client:
        options = self._flat_options()
        options.pop("host", None)
        options.pop("port", None)
        asking = {name: value for name, value in options.items() if name.startswith("ssl")}
        asking |= {"socket_timeout": SENTINEL_TIMEOUT, "socket_connect_timeout": SENTINEL_TIMEOUT}
        self._sentinel = Sentinel(addresses, sentinel_kwargs=asking | self._sentinel_login)
        client = self._sentinel.master_for(primary, **options)
        self._watcher = asyncio.create_task(_watch_sentinels(client.connection_pool))
        return client

    def _flat_options(self) -> dict[str, Any]:
        """The clients of a cluster and of sentinels take `ssl`, not a class of connection."""
        options = dict(self._options)
        if options.pop("connection_class", None) is SSLConnection:
            options["ssl"] = True
        return options


def _parse(url: str) -> tuple[dict[str, Any], list[tuple[str, int]], str | None]:
    """The options of a connection; and for Sentinel, its addresses and the primary's name."""
    parts, sentinels, primary = urlsplit(url), [], None
    if parts.scheme.endswith("+sentinel"):
        login, at, hosts = parts.netloc.rpartition("@")
        for each in (urlsplit(f"//{host}") for host in hosts.split(",")):
            sentinels.append((each.hostname or "", each.port or 26379))
        primary, _, db = parts.path[1:].partition("/")
        if not (primary := unquote(primary)) or not all(host for host, _ in sentinels):
            raise ValueError
        url = f"{parts.scheme.removesuffix('+sentinel')}://{login}{at}primary/{db}?{parts.query}"
    options = {"socket_timeout": TIMEOUT, "socket_connect_timeout": TIMEOUT}
    return options | parse_url(url) | {"retry": Retry(NoBackoff(), 0)}, sentinels, primary


def _is_final(error: Exception) -> bool:
    """Whether the primary itself refused, so that another connection would hear the same."""
    is_demoted = isinstance(error, ReadOnlyError) or "READONLY" in str(error)
    return isinstance(error, ResponseError) and not is_demoted


async def _watch_sentinels(pool: Any) -> None:
    """Keep asking for the primary, which makes the pool drop its connections when that changes.

    After a planned failover, the old primary takes writes for some seconds, and then loses them.
    """
    while True:
        await asyncio.sleep(ASK_SENTINELS_EVERY)
        with suppress(*_FAILURES):
            await pool.get_master_address()


async def _adopt_unsharded_keys(client: Client) -> None:
    """Copy in what 0.1.0 wrote to a cluster of one shard, or what was imported from a server.

    The first step makes 0.1.0 refuse, so that it never counts apart from us. The copy is complete
    once the first batch has written our format key. Until then, every start copies what is missing.
    """
    if await client.exists(f"{SHARDED_PREFIX}format"):
        return
    old_format = f"{PREFIX}format"
    if (found := await client.get(old_format)) not in (None, b"1", b"sharded"):
        problem = f"it has format {found[:20].decode(errors='replace')}, and this release reads 1"
        raise BadStore(f"the store refused: {problem}")
    await client.set(old_format, "sharded")
    if found is None:
        return
    async for key in client.scan_iter(f"{PREFIX}*", count=1000):
        life, value = await client.pttl(key), await client.dump(key)
        if key != old_format.encode() and value is not None:
            new = SHARDED_PREFIX.encode() + key[len(PREFIX) :]
            try:
                await client.restore(new, 0 if life == -1 else max(1, life), value)
            except ResponseError as error:
                if "BUSYKEY" not in str(error):  # another replica has copied it
                    raise
