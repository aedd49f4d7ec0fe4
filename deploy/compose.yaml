# One Discovery and two example servers: FLEET_TOKEN=some-secret docker compose -f deploy/compose.yaml up --build

x-game: &game
  build: {context: .., target: example}
  depends_on: [discovery]
  restart: unless-stopped
  stop_grace_period: 180s

x-game-environment: &game-environment
  FLEET_DISCOVERY: http://discovery:9350
  FLEET_TOKEN: ${FLEET_TOKEN:?choose a token}
  FLEET_ADDRESS: ${FLEET_ADDRESS:-127.0.0.1}

services:
  discovery:
    build: {context: .., target: discovery}
    environment:
      FLEET_TOKEN: ${FLEET_TOKEN:?choose a token}
    ports: ["127.0.0.1:9350:9350"]
    volumes: ["discovery:/data"]
    restart: unless-stopped

  gs-1:
    <<: *game
    environment: {<<: *game-environment, FLEET_SERVER_ID: gs-1, FLEET_PORT: "7777:7777"}
    ports: ["7777:7777/udp"]

  gs-2:
    <<: *game
    environment: {<<: *game-environment, FLEET_SERVER_ID: gs-2, FLEET_PORT: "7778:7777"}
    ports: ["7778:7777/udp"]

volumes:
  discovery:
