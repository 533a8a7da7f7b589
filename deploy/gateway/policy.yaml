version: 1
listen: 0.0.0.0:8080
admin: 0.0.0.0:8081
admin_token: {file: /etc/firescreen-secrets/admin-token}
# Every replica counts here, so the limits hold for all of them together.
store: {url: {env: REDIS_URL}}

upstreams:
  firecrawl:
    url: {env: FIRESCREEN_UPSTREAM_URL, default: "https://api.firecrawl.dev"}
    api_key: {file: /etc/firescreen-secrets/firecrawl-api-key}
    limits: [plan]

auth:
  agents:
    mode: api_key
    keys:
      # `firescreen key NAME --team TEAM` prints a line for each further caller.
      my-agent: {secret: {file: /etc/firescreen-secrets/agent-key}, team: my-team}

limits:
  per-caller: {rate: 60/minute}
  monthly: {credits: 50000/month, per: team}
  plan: {rate: 500/minute, per: all, wait: 2s}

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
