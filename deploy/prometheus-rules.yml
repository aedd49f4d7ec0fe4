# Alerts for Prometheus: name this file in its rule_files. The thresholds suit a fleet with a few matches a minute.
groups:
  - name: fleet
    rules:
      - alert: FleetMatchesCrash
        expr: >-
          sum by (app, deployment, location) (increase(fleet_discovery_matches_total{outcome="crashed"}[15m])) >= 3
          and sum by (app, deployment, location) (increase(fleet_discovery_matches_total{outcome="crashed"}[15m]))
          > 0.05 * sum by (app, deployment, location) (increase(fleet_discovery_matches_total[15m]))
        labels: {severity: page}
        annotations:
          summary: More than one match in twenty crashes. `fleetctl matches --outcome crashed` lists them.
      - alert: FleetMatchesHaveTrouble
        expr: >-
          sum by (app, deployment, location) (increase(fleet_discovery_troubled_matches_total[15m])) >= 3
          and sum by (app, deployment, location) (increase(fleet_discovery_troubled_matches_total[15m]))
          > 0.05 * sum by (app, deployment, location) (increase(fleet_discovery_matches_total[15m]))
        labels: {severity: ticket}
        annotations:
          summary: More than one match in twenty has trouble with its server. `fleetctl matches --trouble any` lists them.
      - alert: FleetGamesCrash
        expr: sum by (app, deployment, location) (increase(fleet_discovery_game_crashes_total[15m])) >= 3
        labels: {severity: ticket}
        annotations:
          summary: Games crash, with a match or without.
      - alert: FleetAllocationsAreRefused
        expr: sum by (app) (increase(fleet_discovery_refused_allocations_total{reason="no_capacity"}[15m])) >= 3
        labels: {severity: page}
        annotations:
          summary: Matches find no server.
      - alert: FleetQueuesAreSlow
        expr: >-
          histogram_quantile(0.9, sum by (app, location, le) (rate(fleet_discovery_queue_seconds_bucket[15m]))) > 120
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: One ticket in ten waits for more than two minutes.
      - alert: FleetServersAreMissing
        expr: max by (app, deployment, location) (fleet_discovery_missing_servers) > 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: Servers are wanted there and cannot be started. `fleetctl deployments NAME` says why.
      - alert: FleetMatchesWait
        expr: max by (app, deployment, location) (fleet_discovery_waiting_matches) > 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: Players wait for servers there.
      - alert: FleetIsTooSmall
        expr: >-
          max by (app) (fleet_discovery_desired_ready_servers)
          > max by (app) (fleet_discovery_servers{state="ready"})
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: Fewer servers are ready than a backend or the matchmaker asks for.
      - alert: FleetLocationIsFull
        expr: >-
          max by (app, location) (sum by (app, instance, location) (fleet_discovery_node_free_slots)) == 0
          unless on (app) fleet_discovery_machine_group_held_up
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: That location needs another machine. An app that rents them has the next two alerts instead.
      - alert: FleetMachineGroupIsHeldUp
        expr: max by (app, group) (fleet_discovery_machine_group_held_up) == 1
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: The group's command fails, or it is at its max. `fleetctl machines` says which.
      - alert: FleetMachineIsIdle
        expr: max by (app, group, state) (fleet_discovery_machines{state!="running"}) > 0
        for: 2h
        labels: {severity: ticket}
        annotations:
          summary: A rented machine is billed, and takes no server.
      - alert: FleetRolloutFailed
        expr: max by (app, deployment) (fleet_discovery_rollout_failed) == 1
        labels: {severity: ticket}
        annotations:
          summary: A release has failed or been rolled back.
      - alert: FleetRolloutStalled
        expr: max by (app, deployment) (fleet_discovery_rollout_stalled) == 1
        labels: {severity: ticket}
        annotations:
          summary: A release's trial is past its ready timeout, and no server of it can start.
      - alert: FleetServersWait
        expr: max by (app, deployment, for) (fleet_discovery_waiting_servers) > 0
        for: 2h
        labels: {severity: ticket}
        annotations:
          summary: The label `for` says what they wait for.
      - alert: FleetFilesAreUndelivered
        expr: max by (app, node) (fleet_discovery_node_finishing_servers) > 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: Match files, results, logs or cores cannot be delivered.
      - alert: FleetNodeIsAway
        expr: max by (app, node) (fleet_discovery_node_up) == 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: The node is not connected.
      - alert: FleetNodeIsUnavailable
        expr: fleet_node_available == 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: The node takes no server, as when its disk is full.
      - alert: FleetAgentIsCutOff
        expr: fleet_agent_link_up == 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: The agent has no link to Discovery.
      - alert: FleetOutputIsDropped
        expr: increase(fleet_agent_output_dropped_bytes_total[15m]) > 0
        labels: {severity: ticket}
        annotations:
          summary: Nothing reads the agent's output fast enough.
      - alert: FleetStatusesLag
        expr: fleet_discovery_status_lag_seconds > 5
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: Servers change faster than this instance passes on, so lists at the others are that stale.
      - alert: FleetStoreIsAway
        expr: fleet_discovery_store_up == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: Discovery grants nothing until its store is back.
      - alert: FleetStoreIsFilling
        expr: fleet_discovery_store_bytes > 0.4 * fleet_discovery_store_max_bytes
        for: 5m
        labels: {severity: page}
        annotations:
          summary: At half of its most, the store refuses tickets.
