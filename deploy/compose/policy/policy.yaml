version: 1
listen: 0.0.0.0:8080
admin: 0.0.0.0:8081
admin_token: {env: ADMIN_TOKEN}
store: {url: {env: REDIS_URL, default: "redis://redis:6379"}}

upstreams:
  firecrawl:
    url: {env: FIRESCREEN_UPSTREAM_URL, default: "https://api.firecrawl.dev"}
    api_key: {env: FIRECRAWL_API_KEY}

auth:
  agents:
    mode: api_key
    keys:
      my-agent: {secret: {env: AGENT_KEY}, team: my-team}

limits:
  per-caller: {rate: 60/minute}
  monthly: {credits: 10000/month, per: team}

routes:
  /v2/search:
    operation: search
    auth: agents
    limits: [per-caller, monthly]
    fields: &search
      query: {max_length: 500}
      limit: {default: 5, max: 20, otherwise: clamp}
      sources: {values: [web, news], otherwise: drop}
      tbs: allow

  /v2/mcp-search:
    auth: agents
    limits: [per-caller, monthly]
    tools:
      firecrawl_search: {fields: *search}

tests:
  - name: no page is fetched
    route: /v2/search
    send: {query: q, scrapeOptions: {formats: [markdown]}}
    refused: FIELD_NOT_ALLOWED
