# The bot on PostgreSQL, behind Caddy for TLS. Copy example.env to .env first.
name: launchrail

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: launchrail
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=launchrail]
      interval: 5s
      retries: 12
    volumes: ["database:/var/lib/postgresql/data"]
    networks: [data]

  bot:
    <<: *confined
    build: {context: ../.., dockerfile: deploy/docker/bot.Dockerfile}
    read_only: true
    tmpfs: [/tmp]
    environment:
      LAUNCHRAIL_DATABASE_URL: postgresql://launchrail@database/launchrail
      PGPASSWORD: ${POSTGRES_PASSWORD} # outside the address, so any character will do
      LAUNCHRAIL_SERVER__PUBLIC_URL: https://${DOMAIN:?Set DOMAIN in .env}
    depends_on:
      database: {condition: service_healthy}
    volumes: ["bot:/var/lib/launchrail"]
    networks: [data, web, runners]

  proxy:
    <<: *confined
    image: caddy:2.11
    cap_add: [NET_BIND_SERVICE]
    environment:
      DOMAIN: ${DOMAIN}
    ports: ["80:80", "443:443"]
    volumes: ["./Caddyfile:/etc/caddy/Caddyfile:ro", "certificates:/data"]
    networks: [web]

  # Optional: docker compose --profile runner up -d
  runner:
    <<: *confined
    profiles: [runner]
    build: {context: ../.., dockerfile: deploy/docker/runner.Dockerfile}
    stop_grace_period: 2h # it drains
    environment:
      LAUNCHRAIL_URL: http://bot:8377
      LAUNCHRAIL_ENROLMENT_TOKEN: ${ENROLMENT_TOKEN:-}
      LAUNCHRAIL_RUNNER__NAME: compose
    env_file: [{path: agents.env, required: false}]
    depends_on:
      bot: {condition: service_healthy}
    volumes: ["runner:/var/lib/launchrail"]
    networks: [runners]

networks:
  data: {internal: true}
  web:
  runners:

volumes:
  database:
  bot:
  certificates:
  runner:
