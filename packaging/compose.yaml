# Three members on one machine, to try a federation with:
#
#   docker compose -f packaging/compose.yaml up --build --detach
#   docker compose -f packaging/compose.yaml exec north sjnode doctor
#
# They share one volume, keys and all. "down --volumes" deletes them for good.
name: sjnode

x-image: &image
  image: sjnode
  pull_policy: never
  volumes: ["data:/data"]
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-node: &node
  <<: *image
  restart: unless-stopped
  stop_grace_period: 1m
  depends_on:
    federate: { condition: service_completed_successfully }

services:
  federate:
    <<: *image
    build: ..
    network_mode: none
    volumes: ["data:/data", "./federate.sh:/federate.sh:ro,z"]
    entrypoint: [sh, /federate.sh]
    command: [/data, "north:north:7451:7461", "south:south:7452:7462", "west:west:7453:7463"]
    environment:
      SCREENS: ${SCREENS:-0}
    healthcheck: { disable: true }

  north:
    <<: *node
    ports: ["127.0.0.1:7451:7451"]
    environment:
      SJNODE_DIR: /data/north
      SJNODE_HTTP_LISTEN: 0.0.0.0:7451
      SJNODE_P2P_LISTEN: /ip4/0.0.0.0/tcp/7461

  south:
    <<: *node
    ports: ["127.0.0.1:7452:7452"]
    environment:
      SJNODE_DIR: /data/south
      SJNODE_HTTP_LISTEN: 0.0.0.0:7452
      SJNODE_P2P_LISTEN: /ip4/0.0.0.0/tcp/7462

  west:
    <<: *node
    ports: ["127.0.0.1:7453:7453"]
    environment:
      SJNODE_DIR: /data/west
      SJNODE_HTTP_LISTEN: 0.0.0.0:7453
      SJNODE_P2P_LISTEN: /ip4/0.0.0.0/tcp/7463

volumes:
  data:
