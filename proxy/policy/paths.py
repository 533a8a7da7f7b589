"""Finding the route of a path, in a time that does not grow with their number."""

from collections.abc import Iterator, Mapping

from proxy.firecrawl.fields import Values
from proxy.policy.model import Route

Segments = tuple[str, ...]


class Paths:
    def __init__(self, routes: Mapping[str, Route]) -> None:
        self._routes: dict[Segments, tuple[Route, Values]] = {}
        for path, route in routes.items():
            for more, part in _job_paths(route):
                self._routes[_segments(path + more)] = route, {"part": part}
        self._routes |= {_segments(path): (route, {}) for path, route in routes.items()}
        places = {segments.index("{id}") for segments in self._routes if "{id}" in segments}
        self._id_places = sorted(places, reverse=True)

    def find(self, segments: list[str]) -> tuple[Route, Values] | None:
        """The route of these decoded segments, and the arguments among them.

        Under a job route, the argument `part` says what is asked about.
        """
        key = tuple(filter(None, segments))
        if "{id}" not in key and (found := self._routes.get(key)):
            return found
        for place in self._id_places:
            if place < len(key) and (
                found := self._routes.get((*key[:place], "{id}", *key[place + 1 :]))
            ):
                return found[0], found[1] | {"id": key[place]}
        return None


def _segments(path: str) -> Segments:
    return tuple(filter(None, path.split("/")))


def _job_paths(route: Route) -> Iterator[tuple[str, str]]:
    """What a job route also serves, under its own path."""
    if kind := route.endpoint and route.endpoint.operation.job:
        yield "/{id}", "status"
        if kind.shape.has_groups:
            yield "/{id}/errors", "errors"
        if kind.is_listed:
            yield from (("/active", "active"), ("/ongoing", "active"))
