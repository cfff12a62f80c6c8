# A server with TLS and tokens, and a simulated heater that it learns to control:
#
#   docker compose -f docker/compose.yaml up --build
name: fpd

x-confined: &confined
  image: fpd
  pull_policy: never
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  init:
    <<: *confined
    build: {context: .., dockerfile: docker/Dockerfile}
    entrypoint: [bash, /demo/init.sh, /secrets, /data]
    volumes: ["./demo:/demo:ro", "secrets:/secrets", "plant:/data"]

  server:
    <<: *confined
    depends_on:
      init: {condition: service_completed_successfully}
    environment:
      FPD_SECRETS: /secrets
      FPD_HTTP: 0.0.0.0:8080
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:8080:8080"]
    volumes: ["secrets:/secrets", "data:/data"]
    restart: unless-stopped

  plant:
    <<: *confined
    depends_on:
      server: {condition: service_healthy}
    entrypoint: [bash, /demo/plant.sh, /data]
    init: true
    environment:
      FPD_SERVER: server:50051
    healthcheck: {disable: true}
    volumes: ["./demo:/demo:ro", "plant:/data:ro"]

volumes:
  data:
  secrets:
  plant:
