"""Other spellings of page options: those of v1's clients, and of Firecrawl's MCP tools."""

from dataclasses import replace
from typing import Any

from proxy.firecrawl.fields import Field, Values, option
from proxy.firecrawl.kinds import BOOLEAN, OBJECT, as_list, is_empty, says_nothing, split
from proxy.firecrawl.page_options import FORMAT_OPTIONS, PAGE_OPTIONS, PDF_OPTIONS, capped_parsers

# In v1 a format is a bare name, and its options are in a field beside the list.
_V1_FORMAT_OPTIONS = {
    "json": "jsonOptions",
    "extract": "extract",
    "changetracking": "changeTrackingOptions",
}

_V1_NAMES = frozenset([*_V1_FORMAT_OPTIONS.values(), "parsePDF", "geolocation"])

V1_PAGE_OPTIONS = PAGE_OPTIONS | {
    name: replace(PAGE_OPTIONS[name], spelt_in=spellings)
    for name, spellings in (
        ("formats", (*_V1_FORMAT_OPTIONS.values(),)),
        ("parsers", ("parsePDF",)),
        ("location", ("geolocation",)),
    )
}

_TOOL_FORMAT_OPTIONS = {
    "json": "jsonOptions",
    "query": "queryOptions",
    "screenshot": "screenshotOptions",
}


def _whole(about: str, fields: dict[str, Field]) -> Field:
    return option(OBJECT, about, fields=fields, is_whole=True)


TOOL_PAGE_OPTIONS = PAGE_OPTIONS | {
    "jsonOptions": _whole(
        "For the format json.",
        {name: FORMAT_OPTIONS["json"][name] for name in ("prompt", "schema")},
    ),
    "queryOptions": _whole("For the format query.", FORMAT_OPTIONS["query"]),
    "screenshotOptions": _whole("For the format screenshot.", FORMAT_OPTIONS["screenshot"]),
    "pdfOptions": _whole("For the parser pdf.", {"maxPages": PDF_OPTIONS["maxPages"]}),
}


def page_options_from_v1(given: Values) -> Values:
    """This runs before the rules. Whatever it cannot read is left for them to refuse."""
    options = {
        name: value
        for name, value in given.items()
        if name not in _V1_NAMES or not (is_empty(value) or says_nothing(value))
    }
    if not is_empty(options.get("formats")):
        options["formats"] = [
            _format_from_v1(each, options)
            for item in as_list(options["formats"])
            for each in (map(str.strip, split(item)) if type(item) is str else [item])
        ]
    if (parses := BOOLEAN.read(options.get("parsePDF"))) is not None and "parsers" not in options:
        del options["parsePDF"]
        options |= {} if parses else {"parsers": []}
    if "geolocation" in options and "location" not in options:
        options["location"] = options.pop("geolocation")
    return options


def _format_from_v1(name: Any, options: Values) -> Any:
    """The format with its own options, which are taken out of `options`."""
    key = _V1_FORMAT_OPTIONS.get(name.lower()) if type(name) is str else None
    if key is None or (own := OBJECT.read(options.get(key, {}))) is None:
        return name
    options.pop(key, None)
    own = {
        k: value
        for k, value in own.items()
        if not is_empty(value) and (k, value) != ("mode", "llm")
    }
    prompts = [own[k] for k in ("systemPrompt", "prompt") if k in own]
    if "systemPrompt" in own and all(type(each) is str for each in prompts):  # v2 has one prompt
        del own["systemPrompt"]
        own["prompt"] = "\n\n".join(prompts)
    return own | {"type": "json" if key == "extract" else name}


def sitemap_from_v1(given: Values) -> Values:
    """v1's flags `ignoreSitemap` and `sitemapOnly` become v2's `sitemap`."""
    flags = {name: BOOLEAN.read(given.get(name)) for name in ("ignoreSitemap", "sitemapOnly")}
    read = [name for name, value in flags.items() if value is not None]
    if not read or "sitemap" in given:
        return given
    sitemap = "only" if flags["sitemapOnly"] else "skip" if flags["ignoreSitemap"] else "include"
    return {name: value for name, value in given.items() if name not in read} | {"sitemap": sitemap}


def page_options_from_tool(values: Values) -> Values:
    """After the rules: each format and parser takes in the options that were given beside it."""
    beside = {*_TOOL_FORMAT_OPTIONS.values(), "pdfOptions"}
    options = {name: value for name, value in values.items() if name not in beside}
    if "formats" in options:
        options["formats"] = [
            each | values.get(_TOOL_FORMAT_OPTIONS.get(each["type"], ""), {})
            for each in options["formats"]
        ]
    if most := values.get("pdfOptions", {}).get("maxPages"):
        options["parsers"] = capped_parsers(options, most)
    return options
