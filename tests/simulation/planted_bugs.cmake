# The simulations again, with one line of the product spoilt. They must notice, and say what broke. A bug breaks
# several promises, and any change to the product shifts which comes first, so seeds are run until `finding` does.
#
# One program holds every bug, and the variable PLANTED_BUG picks one. In a copy of `file`, `wrong` takes the place of
# `right`. There BUG is whether this bug was picked, and @ stands for `right`.
function(plant_bug name file right wrong finding)
  if(NOT file IN_LIST spoilt_files)
    set(spoilt_files ${spoilt_files} ${file} PARENT_SCOPE)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/src/${file}")
    file(READ "${PROJECT_SOURCE_DIR}/src/${file}" text_of_${file})
  endif()
  string(REPLACE BUG "(test::kPlantedBug == \"${name}\")" wrong "${wrong}")
  string(REPLACE @ "${right}" wrong "${wrong}")
  string(REPLACE "${right}" "${wrong}" spoilt "${text_of_${file}}")
  if(spoilt STREQUAL text_of_${file})
    message(FATAL_ERROR "The planted bug ${name} no longer fits ${file}")
  endif()
  set(text_of_${file} "${spoilt}" PARENT_SCOPE)
  add_test(NAME planted_${name} COMMAND simulate-spoilt ${world} 1 5000 "${finding}")
  set_tests_properties(planted_${name} PROPERTIES ENVIRONMENT PLANTED_BUG=${name}
                       PASS_REGULAR_EXPRESSION "seed [0-9]+ failed.*${finding}")
endfunction()

set(world matches)
plant_bug(holds_are_free session/ledger.cpp "? 0 : hold.seats" "|| BUG ? 0 : hold.seats" "oversold")
plant_bug(grants_while_draining session/server.cpp "ledger_.allocate(request, draining()"
          "ledger_.allocate(request, !BUG && draining()" "while draining")
plant_bug(silence_is_refusal service/allocation/allocation_claims.cpp "reply.error().code == \"lost\"" "!BUG && @"
          "nobody was told")
plant_bug(claims_without_cas service/allocation/allocation_claims.cpp "if_unchanged(context_.store, key, writes)"
          "BUG ? writes : @" "(two matches|nobody was told)")

plant_bug(unknown_is_zero session/server.cpp "use, game_counts_players()" "use, BUG || game_counts_players()"
          "not known to have run empty")
plant_bug(failed_poll_is_zero session/server.cpp "if (!count) return process_.empty_timer"
          "if (BUG && !count) count = 0; @" "(with players on it|not known to have run empty)")
plant_bug(holds_are_no_use session/ledger.cpp ".has_holds = !holds_.empty()" "@ && !BUG"
          "(on their way|not known to have run empty)")
plant_bug(calling_off_stops_players session/server.cpp "!process_.called_off.empty() && !in_use()"
          "!process_.called_off.empty() && (BUG || !in_use())" "a game was stopped with players")
plant_bug(stop_waits_for_sessions_only session/server.cpp "supervisor_.advance(in_use()"
          "supervisor_.advance((BUG ? has_session() : in_use())"
          "a game was stopped (with players|while it was reserved)")
plant_bug(retiring_never_ends session/supervisor.cpp "Phase::running && recycle_)"
          "Phase::running && recycle_ && !(BUG && retiring()))"
          "(whose game called Shutdown|not known to have run empty)") # The second, when the recycle that it put off comes.
plant_bug(exit_never_comes session/supervisor.cpp "leaving() && !stopping()" "!BUG && @" "was to exit")
plant_bug(starts_for_the_gone service/allocation/allocation_claims.cpp "!mine->is_wanted()" "!BUG && @"
          "a caller that had gone")
plant_bug(confirms_to_the_gone service/allocation/allocation_claims.cpp "if (open->is_wanted())"
          "if (BUG || open->is_wanted())" "nobody was told")
plant_bug(serves_before_restore service/store/shared_store.cpp "kGrace - epoch.age" "(BUG ? 1s : kGrace) - epoch.age"
          "(two matches|nobody was told|cancelled|match is not found)")
plant_bug(old_claims_are_trusted service/allocation/allocation_claims.cpp "is_inherited(" "!BUG && @"
          "ended from outside after its caller was told")
plant_bug(old_records_stay service/store/shared_store.cpp "has_gone && " "!BUG && @" "old data has brought back")

plant_bug(waits_for_the_silent service/allocation/allocation_claims.cpp "open.looks >= kLooksToGiveUp" "!BUG && @"
          "still waits for a silent server")
plant_bug(calls_have_no_deadline service/allocation/allocator.cpp "call->key, call->deadline, over"
          "call->key, BUG ? kNever : call->deadline, over" "not answered within 10 s")
plant_bug(neighbours_go_unasked service/instances/roll_call.cpp "if (is_asked(*server))"
          "if (!BUG && is_asked(*server))" "from one silent server to another")

plant_bug(index_decides_places session/server_selection.cpp "!request.selector.admits(now)" "(!BUG && @)" "no list has")
plant_bug(joins_in_doubt service/allocation/allocator_agones.cpp
          "!claims_.is_in_doubt({app, server.identity.id}, session.id)" "BUG || @" "sent to a match that was ended")

set(world loads)
plant_bug(loading_is_granted service/allocation/allocation_claims.cpp "!server->is_loading(claim.id)" "(BUG || @)"
          "is not loaded")

set(world deployments)
plant_bug(leaving_is_stopping node/core/slots.cpp "if (how == Stop::when_idle)" "if (!BUG && how == Stop::when_idle)"
          "stopped while it was in use")
plant_bug(unbound_ports_are_free node/core/slots.cpp "std::ranges::none_of(state_.occupants, was_given)" "(BUG || @)"
          "a port was given twice")
plant_bug(leavers_do_not_count service/planner/replacement.cpp "max + surge - pool.total" "BUG ? max : @" "past max")
plant_bug(plans_without_cas service/deployments/scaling.cpp "unchanged(fence)" "BUG ? writes : @" "past max")
plant_bug(lost_starts_stay service/planner/upkeep.cpp "if (is_overdue)" "if (!BUG && is_overdue)"
          "(has not reached what is wanted|lacked servers)")
plant_bug(the_dead_are_awaited service/planner/replica.cpp "has_given_up_on(silent_since)"
          "@ && (!BUG || clock.has_watched(silent_since, 35s))" "lacked servers for too long")
plant_bug(restart_is_silence service/planner/replica.cpp "clock.has_given_up_on(silent_since)"
          "BUG ? clock.has_watched(silent_since, 5s) : @" "a restart of Discovery has started")
plant_bug(trials_are_short service/planner/replica.cpp "std::max(time, kSteady)" "BUG ? kSteady : @"
          "has taken the place of a good one")
plant_bug(spares_keep_their_slots service/planner/plan.cpp "serve_waiting_matches(" "if (!BUG) @" "waited in vain")
plant_bug(busy_pods_get_no_grace service/providers/kubernetes/pod_reconciler.cpp "if (has_no_match)"
          "if (BUG || has_no_match)" "stopped while it was in use")
plant_bug(unshown_pods_stay service/providers/kubernetes/pod_reconciler.cpp
          "replica.place->connected() && !report.connected()" "!BUG && @" "has not reached what is wanted")

plant_bug(leftovers_stay node/core/slots.cpp "if (has_work_left) finishers_" "if (!BUG) @"
          "(a node is drained|has not arrived|a replay was wiped)")
plant_bug(finishers_go_unlisted node/core/node_link.cpp "status.finishers = slots_" "if (!BUG) @"
          "(a node is drained|has not arrived|still has a finisher)")
plant_bug(slots_are_not_held node/core/slots.cpp "finishers_.holds(slot.id)" "(!BUG && @)" "a replay was wiped")
plant_bug(results_die_with_the_agent discovery/match_feed.cpp "file_->read()" "BUG ? std::string() : @"
          "the result of .* has not arrived")
plant_bug(frozen_agents_stay node/core/slots.cpp "machine_.signs_of(occupant).idle_beat" "BUG ? std::nullopt : @"
          "has not reached what is wanted")
plant_bug(frozen_is_idle node/core/slots.cpp "machine_.signs_of(occupant).idle_beat" "BUG ? Time() : @"
          "stopped while it was in use")

plant_bug(strays_are_cleared service/deployments/scaling.cpp "leads && adopt_strays(app)" "!BUG && @"
          "(has cost a|has undone|has not arrived)")
plant_bug(older_stores_win service/planner/pool.cpp "deployment.protects(replica.launch)" "!BUG && @"
          "has undone a later release")
plant_bug(lost_servers_have_no_trial service/deployments/deployments.cpp "if (has_lost_servers)" "if (!BUG) @"
          "(has replaced servers that the store had lost|is left over)")
plant_bug(twins_are_welcome service/providers/nodes/twins.cpp "if (is_same_machine(hello, holder, fleet))"
          "if (BUG || is_same_machine(hello, holder, fleet))" "a twin has taken")
plant_bug(orphans_go_unasked service/providers/nodes/node_provider.cpp "nodes_.ping_agents_of(" "if (!BUG) @"
          "lacked servers for too long")
plant_bug(slow_downloads_are_awaited service/planner/plan.cpp "context.placement.leave_slow_places(" "if (!BUG) @"
          "lacked servers for too long")
plant_bug(way_is_made_in_vain service/planner/replacement.cpp "may_try && would_free_room"
          "(BUG || may_try) && would_free_room" "in a loop")
plant_bug(no_room_is_a_fault service/planner/rollout.cpp "if (has_rival || !(" "if ((!BUG && has_rival) || !("
          "a good release was rolled back")
plant_bug(machines_faults_count service/planner/rollout.cpp "if (launch.is_excused)" "if (!BUG) @"
          "a good release was rolled back")

set(world machines)
plant_bug(max_is_passed service/planner/renting.cpp "if (!machine.is_gone()) ++"
          "if (!(BUG ? machine.is_given_up() : machine.is_gone())) ++" "more machines than its max")
plant_bug(silence_is_emptiness service/planner/machine_upkeep.cpp "const Time silent_since ="
          "if (BUG && node != nullptr) return machines_.amend(fleet_, name).give_up({}, clock_.now()); @"
          "(a machine was removed with|a restart of Discovery has started)")
plant_bug(unknown_machines_run_on service/planner/machine_upkeep.cpp "if (is_ours(name))" "if (!BUG && is_ours(name))"
          "(runs unknown|is away)")

foreach(file IN LISTS spoilt_files)
  set(text "${text_of_${file}}")
  file(CONFIGURE OUTPUT spoilt/${file} CONTENT "#include \"simulation/planted_bug.h\"\n@text@" @ONLY)
endforeach()
list(TRANSFORM spoilt_files PREPEND "${CMAKE_CURRENT_BINARY_DIR}/spoilt/")
fleet_program(simulate-spoilt SOURCES ${spoilt_files} USES simulation_parts)
target_compile_options(simulate-spoilt PRIVATE -w)

# With no bug picked nothing fails, so each finding above is its own bug's.
foreach(world matches deployments machines)
  add_test(NAME unplanted_${world} COMMAND simulate-spoilt ${world} 1 20)
endforeach()
