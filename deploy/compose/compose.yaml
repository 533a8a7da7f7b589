# firescreen with a Redis that keeps spent credits. See docs/reference/deploying.md.
name: firescreen

services:
  firescreen:
    build: ../..
    image: firescreen
    environment:
      FIRECRAWL_API_KEY: ${FIRECRAWL_API_KEY:?your Firecrawl key}
      AGENT_KEY: ${AGENT_KEY:?the key that your agent will send}
      ADMIN_TOKEN: ${ADMIN_TOKEN:?a token for the console and the metrics}
    ports:
      - 127.0.0.1:8080:8080
      - 127.0.0.1:8081:8081
    volumes:
      # The folder, since a mounted file does not follow a rename.
      - ./policy:/etc/firescreen:ro
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 40s
    restart: unless-stopped
    depends_on:
      redis: {condition: service_healthy}

  redis:
    image: redis:7-alpine
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
    restart: unless-stopped

volumes:
  redis:
