# Targets: `agent` (a sidecar, or to COPY --from), `discovery`, and `example` (the example game under the agent).

ARG BASE=debian:12
FROM ${BASE} AS build
WORKDIR /src
COPY scripts/setup.sh scripts/
RUN scripts/setup.sh build small-openssl
COPY . .
RUN make build-small && cmake --install build --prefix /out && mkdir /out/data

FROM scratch AS agent
COPY --from=build /out/bin/fleet-agent /fleet-agent
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/share/doc/fleet-agent/licenses /licenses
COPY --from=build /out/share/doc/fleet-agent/NOTICE.md /out/share/doc/fleet-agent/copyright /licenses/

FROM scratch AS discovery
COPY --from=agent /licenses /licenses
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /usr/share/zoneinfo /usr/share/zoneinfo
COPY --from=build /out/bin/fleet-discovery /fleet-discovery
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
WORKDIR /data
ENV FLEET_LISTEN=[::]:9350
EXPOSE 9350
ENTRYPOINT ["/fleet-discovery"]

# Run it with --stop-timeout 135, which its config needs for a match and its stop: see docs/deploying.md.
FROM agent AS example
COPY --from=build /out/lib/fleet-agent/example-game /example-game
COPY --from=build /out/share/doc/fleet-agent/fleet-config.example.json /fleet-config.json
USER 65532:65532
ENV FLEET_CONFIG=/fleet-config.json FLEET_PORT=7777
EXPOSE 7777/udp
ENTRYPOINT ["/fleet-agent", "--"]
CMD ["/example-game", "7777"]
