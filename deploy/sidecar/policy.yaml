version: 1
# Only the pod's own containers can reach the routes, so they need no credential.
listen: 127.0.0.1:8080
# The kubelet and Prometheus come from outside the pod.
admin: 0.0.0.0:8081
admin_token: {file: /etc/firescreen-secrets/admin-token}

upstreams:
  firecrawl:
    url: {env: FIRESCREEN_UPSTREAM_URL, default: "https://api.firecrawl.dev"}
    api_key: {file: /etc/firescreen-secrets/firecrawl-api-key}

limits:
  per-pod: {rate: 60/minute, per: all}

routes:
  /v2/search:
    operation: search
    auth: none
    limits: [per-pod]
    fields: &search
      query: {max_length: 500}
      limit: {default: 5, max: 20, otherwise: clamp}
      sources: {values: [web, news], otherwise: drop}
      tbs: allow

  /v2/mcp-search:
    auth: none
    limits: [per-pod]
    tools:
      firecrawl_search: {fields: *search}

tests:
  - name: no page is fetched
    route: /v2/search
    send: {query: q, scrapeOptions: {formats: [markdown]}}
    refused: FIELD_NOT_ALLOWED
