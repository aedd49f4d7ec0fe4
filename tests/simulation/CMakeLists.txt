add_library(simulation_parts OBJECT main.cpp backend.cpp match_simulation.cpp callers.cpp container.cpp faults.cpp deadlines.cpp
            history.cpp promises.cpp agones_requests.cpp deployment_simulation.cpp deployment_checks.cpp
            deployment_faults.cpp deployment_ordeals.cpp deployment_mending.cpp deployment_deliveries.cpp
            deployment_machines.cpp deployment_servers.cpp deployment_cluster.cpp deployment_cloud.cpp)
target_link_libraries(simulation_parts PUBLIC test_support fleet_node_core fleet_nodes fleet_kubernetes)
fleet_optimise(simulation_parts s)
fleet_program(simulate USES simulation_parts)
if(FLEET_SANITIZE)
  add_test(NAME simulation COMMAND simulate matches 1 20)
  add_test(NAME simulation_of_loads COMMAND simulate loads 1 10)
  add_test(NAME simulation_of_deployments COMMAND simulate deployments 1 20)
  add_test(NAME simulation_of_machines COMMAND simulate machines 1 10)
  return()
endif()
add_test(NAME simulation COMMAND simulate matches 1 1000)
add_test(NAME simulation_of_loads COMMAND simulate loads 1 300)
add_test(NAME simulation_of_deployments COMMAND simulate deployments 1 1000)
add_test(NAME simulation_of_machines COMMAND simulate machines 1 500)

# The simulation again, with one line of the product spoilt. It must notice, and say what broke.
function(plant_bug name file right wrong finding)
  set(path "${PROJECT_SOURCE_DIR}/src/${file}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
  file(READ "${path}" source)
  string(REPLACE "${right}" "${wrong}" spoilt "${source}")
  if(spoilt STREQUAL source)
    message(FATAL_ERROR "The planted bug ${name} no longer fits ${file}")
  endif()
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "@spoilt@" @ONLY)
  fleet_program(simulate-${name} SOURCES "${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp" USES simulation_parts)
  fleet_optimise(simulate-${name} 0)
  target_compile_options(simulate-${name} PRIVATE -w)
  set_target_properties(simulate-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY .)
  add_test(NAME planted_${name} COMMAND simulate-${name} ${world} 1 5000)
  set_tests_properties(planted_${name} PROPERTIES PASS_REGULAR_EXPRESSION "seed [0-9]+ failed.*${finding}")
endfunction()

set(world matches)
plant_bug(holds_are_free session/ledger.cpp "? 0 : hold.seats" "? 0 : 0" "oversold")
plant_bug(grants_while_draining session/server.cpp "ledger_.allocate(request, draining()" "ledger_.allocate(request, false"
          "while draining")
plant_bug(silence_is_refusal service/allocation/allocation_claims.cpp "reply.error().code == \"lost\"" "false" "nobody was told")
plant_bug(claims_without_cas service/allocation/allocation_claims.cpp "if_unchanged(context_.store, key, writes)" "writes"
          "(two matches|nobody was told)")

plant_bug(unknown_is_zero session/server.cpp "use, game_counts_players()" "use, true"
          "not known to have run empty")
plant_bug(failed_poll_is_zero session/server.cpp "if (!count) return process_.empty_timer.console_failed();"
          "if (!count) count = 0;" "(with players on it|not known to have run empty)")
plant_bug(holds_are_no_use session/ledger.cpp ".has_holds = !holds_.empty()" ".has_holds = false"
          "(on their way|not known to have run empty)")
plant_bug(calling_off_stops_players session/server.cpp "!process_.called_off.empty() && !in_use()"
          "!process_.called_off.empty()" "a game was stopped with players")
plant_bug(stop_waits_for_sessions_only session/server.cpp "supervisor_.advance(in_use()" "supervisor_.advance(has_session()"
          "a game was stopped (with players|while it was reserved)")
plant_bug(retiring_never_ends session/supervisor.cpp "Phase::running && recycle_)" "Phase::running && recycle_ && !retiring())"
          "(whose game called Shutdown|not known to have run empty)") # The second, when the recycle that it put off comes.
plant_bug(exit_never_comes session/supervisor.cpp "leaving() && !stopping()" "false" "was to exit")
plant_bug(starts_for_the_gone service/allocation/allocation_claims.cpp "!mine->is_wanted()" "false" "a caller that had gone")
plant_bug(confirms_to_the_gone service/allocation/allocation_claims.cpp "if (open->is_wanted())" "if (true)" "nobody was told")
plant_bug(serves_before_restore service/store/shared_store.cpp "kGrace - epoch.age" "1s - epoch.age"
          "(two matches|nobody was told|cancelled|match is not found)")
plant_bug(old_claims_are_trusted service/allocation/allocation_claims.cpp "is_inherited(" "false && is_inherited("
          "ended from outside after its caller was told")
plant_bug(old_records_stay service/store/shared_store.cpp "has_gone && " "false && " "old data has brought back")

plant_bug(waits_for_the_silent service/allocation/allocation_claims.cpp "open.looks >= kLooksToGiveUp" "false"
          "still waits for a silent server")
plant_bug(calls_have_no_deadline service/allocation/allocator.cpp "call->key, call->deadline, over" "call->key, kNever, over"
          "not answered within 10 s")
plant_bug(neighbours_go_unasked service/instances/roll_call.cpp "if (is_asked(*server))" "if (false)"
          "from one silent server to another")

plant_bug(index_decides_places session/server_selection.cpp "!request.selector.admits(now)" "false" "no list has")
plant_bug(joins_in_doubt service/allocation/allocator_agones.cpp "!claims_.is_in_doubt({app, server.identity.id}, session.id)"
          "true" "sent to a match that was ended")

set(world loads)
plant_bug(loading_is_granted service/allocation/allocation_claims.cpp " && !server->is_loading(claim.id)" "" "is not loaded")

set(world deployments)
plant_bug(leaving_is_stopping node/core/slots.cpp "if (how == Stop::when_idle)" "if (false)"
          "stopped while it was in use")
plant_bug(unbound_ports_are_free node/core/slots.cpp "std::ranges::none_of(state_.occupants, was_given) && " "" "a port was given twice")
plant_bug(leavers_do_not_count service/planner/replacement.cpp "max + surge - pool.total" "max" "past max")
plant_bug(plans_without_cas service/deployments/scaling.cpp "unchanged(fence)" "writes" "past max")
plant_bug(lost_starts_stay service/planner/upkeep.cpp "if (is_overdue)" "if (false)" "(has not reached what is wanted|lacked servers)")
plant_bug(the_dead_are_awaited service/planner/replica.cpp "has_given_up_on(silent_since)"
          "has_given_up_on(silent_since) && clock.has_watched(silent_since, 35s)" "lacked servers for too long")
plant_bug(restart_is_silence service/planner/replica.cpp "has_given_up_on(silent_since)" "has_watched(silent_since, 5s)"
          "a restart of Discovery has started")
plant_bug(trials_are_short service/planner/replica.cpp "std::max(time, kSteady)" "kSteady" "has taken the place of a good one")
plant_bug(spares_keep_their_slots service/planner/plan.cpp "serve_waiting_matches(" "if (false) serve_waiting_matches("
          "waited in vain")
plant_bug(busy_pods_get_no_grace service/providers/kubernetes/pod_reconciler.cpp "if (has_no_match)" "if (true)"
          "stopped while it was in use")
plant_bug(unshown_pods_stay service/providers/kubernetes/pod_reconciler.cpp "replica.place->connected() && !report.connected()"
          "false" "has not reached what is wanted")

plant_bug(leftovers_stay node/core/slots.cpp "if (has_work_left) finishers_" "if (false) finishers_"
          "(a node is drained|has not arrived|a replay was wiped)")
plant_bug(finishers_go_unlisted node/core/node_link.cpp "slots_.finishers().describe()" "{}"
          "(a node is drained|has not arrived|still has a finisher)")
plant_bug(slots_are_not_held node/core/slots.cpp " || finishers_.holds(slot.id)" "" "a replay was wiped")
plant_bug(results_die_with_the_agent discovery/match_feed.cpp "file_->read()" "std::string()" "the result of .* has not arrived")
plant_bug(frozen_agents_stay node/core/slots.cpp "machine_.signs_of(occupant).idle_beat" "std::nullopt"
          "has not reached what is wanted")
plant_bug(frozen_is_idle node/core/slots.cpp "machine_.signs_of(occupant).idle_beat" "Time()" "stopped while it was in use")

plant_bug(strays_are_cleared service/deployments/scaling.cpp "leads && adopt_strays(app)" "false"
          "(has cost a|has undone|has not arrived)")
plant_bug(older_stores_win service/planner/pool.cpp "deployment.protects(replica.launch)" "false" "has undone a later release")
plant_bug(lost_servers_have_no_trial service/deployments/deployments.cpp "if (has_lost_servers)" "if (false)"
          "(has replaced servers that the store had lost|is left over)")
plant_bug(twins_are_welcome service/providers/nodes/twins.cpp "if (is_same_machine(hello, holder, fleet))" "if (true)"
          "a twin has taken")
plant_bug(orphans_go_unasked service/providers/nodes/node_provider.cpp "nodes_.ping_agents_of(" "if (false) nodes_.ping_agents_of("
          "lacked servers for too long")
plant_bug(slow_downloads_are_awaited service/planner/plan.cpp "context.placement.leave_slow_places("
          "if (false) context.placement.leave_slow_places(" "lacked servers for too long")
plant_bug(way_is_made_in_vain service/planner/replacement.cpp "may_try && would_free_room" "would_free_room" "in a loop")
plant_bug(no_room_is_a_fault service/planner/rollout.cpp "if (has_rival || !(" "if (!(" "a good release was rolled back")
plant_bug(machines_faults_count service/planner/rollout.cpp "if (launch.is_excused)" "if (false)" "a good release was rolled back")

set(world machines)
plant_bug(max_is_passed service/planner/renting.cpp "if (!machine.is_gone()) ++" "if (!machine.is_given_up()) ++"
          "more machines than its max")
plant_bug(silence_is_emptiness service/planner/machine_upkeep.cpp "const Time silent_since ="
          "if (node != nullptr) return machines_.amend(fleet_, name).give_up({}, clock_.now()); const Time silent_since ="
          "(a machine was removed with|a restart of Discovery has started)")
plant_bug(unknown_machines_run_on service/planner/machine_upkeep.cpp "if (is_ours(name))" "if (false)"
          "(runs unknown|is away)")
