# One gateway and a persistent Valkey. The settings and REDIS_PASSWORD come from .env: see docs/deployment.md.
name: menshen

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local} # which rotates its files

services:
  gateway:
    <<: *confined
    build: .
    env_file: .env
    environment:
      MENSHEN_HOST: 0.0.0.0
      MENSHEN_PORT: ${MENSHEN_PORT:-8080}
      MENSHEN_DATA_DIR: /data
      MENSHEN_DRAIN_SECONDS: 25
      MENSHEN_REDIS_URL: redis://:${REDIS_PASSWORD:?put a password of letters and digits in .env}@redis:6379/0
    stop_grace_period: 35s # the drain, and time to hand back the rest
    ports: ["127.0.0.1:${MENSHEN_PORT:-8080}:${MENSHEN_PORT:-8080}"]
    volumes: ["gateway:/data"]
    tmpfs: [/tmp]
    networks: [default, store]
    depends_on:
      redis: {condition: service_healthy}
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import sys, http.client as h; c = h.HTTPConnection(sys.argv[1]); c.request("GET", "/readyz"); sys.exit(c.getresponse().status != 200)
        - 127.0.0.1:${MENSHEN_PORT:-8080}
      interval: 10s
      timeout: 5s
      start_period: 30m # the first clone comes before the first answer

  redis:
    <<: *confined
    image: valkey/valkey:9.1
    user: valkey
    command:
      [valkey-server, --dir, /data, --save, "", --appendonly, "yes", --appendfsync, always,
       --maxmemory-policy, noeviction, --requirepass, "${REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes: ["redis:/data"]
    networks: [store]
    healthcheck:
      test: [CMD, valkey-cli, -e, ping]
      interval: 2s
      start_period: 5m

networks:
  store: {internal: true}

volumes:
  gateway:
  redis:
