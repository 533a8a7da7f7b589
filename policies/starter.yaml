# A policy to start from. Check it with `firescreen check`, run it with `firescreen serve`.
version: 1

upstreams:
  firecrawl:
    url: {env: FIRESCREEN_UPSTREAM_URL, default: "https://api.firecrawl.dev"}
    api_key: {env: FIRECRAWL_API_KEY}

auth:
  agents:
    mode: api_key
    keys:
      # `firescreen key NAME` prints a key, and a line like this one that holds only its digest.
      my-agent: {secret: {env: AGENT_KEY}}

limits:
  per-caller: {rate: 60/minute}

routes:
  /v2/search:
    operation: search
    auth: agents
    limits: [per-caller]
    fields: &search
      query: {max_length: 500}
      limit: {default: 5, max: 20, otherwise: clamp}
      sources: {values: [web, news], otherwise: drop}
      tbs: allow
      includeDomains: allow

  /v2/mcp-search:
    auth: agents
    limits: [per-caller]
    tools:
      firecrawl_search: {fields: *search}

tests:
  - name: a greedy limit is clamped
    route: /v2/search
    send: {query: q, limit: 100}
    sends: {query: q, limit: 20, sources: [{type: web}], origin: firescreen}
  - name: no page is fetched
    route: /v2/search
    send: {query: q, scrapeOptions: {formats: [markdown]}}
    refused: FIELD_NOT_ALLOWED
