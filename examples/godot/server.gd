# High Roll: once the whole roster is at the table, each player gets a roll, and the highest wins.
extends Node

const FleetSdk := preload("res://fleet_sdk.gd")

const SEATS := 8
const NO_SHOW_SECONDS := 60.0

var _port: int
var _sdk := FleetSdk.new()
var _expected := []  # Names.
var _seated := {}  # Names, by peer.
var _is_over := false


func _init(port: int) -> void:
	_port = port


func _ready() -> void:
	randomize()
	var peer := NetworkedMultiplayerENet.new()
	if peer.create_server(_port, SEATS) != OK:
		printerr("cannot listen on port %d" % _port)
		get_tree().quit(1)
		return
	get_tree().network_peer = peer
	var _left := get_tree().connect("network_peer_disconnected", self, "_on_peer_left")
	var _assigned := _sdk.connect("match_assigned", self, "_on_match")
	add_child(_sdk)
	_sdk.ready()


func _on_match(id: String, context: Dictionary) -> void:
	for entry in context.get("roster", []):
		if entry is Dictionary:
			_expected += entry.get("playerIds", [entry.get("playerId")])
		else:
			_expected.append(entry)
	print("match %s is for %s" % [id, _expected])
	_sdk.loaded()
	var _timed := get_tree().create_timer(NO_SHOW_SECONDS).connect("timeout", self, "_play")


remote func sit_down(player: String) -> void:
	var peer := get_tree().get_rpc_sender_id()
	if not _expected.has(player) or _seated.values().has(player):
		rpc_id(peer, "hear", "there is no seat for %s" % player)
		return
	_seated[peer] = player
	_sdk.set_players(_seated.values())
	if _seated.size() == _expected.size():
		_play()


func _on_peer_left(peer: int) -> void:
	if _seated.erase(peer):
		_sdk.set_players(_seated.values())


func _play() -> void:
	if _is_over:
		return
	_is_over = true
	var rolls := {}
	var winner := ""
	for player in _seated.values():
		rolls[player] = randi() % 100 + 1
		if winner == "" or rolls[player] > rolls[winner]:
			winner = player
	for peer in _seated:
		rpc_id(peer, "hear", "%s wins with %d" % [winner, rolls[winner]])
	_sdk.set_result({"winner": winner, "rolls": rolls})
	_sdk.shutdown()
	yield(_sdk, "all_sent")
	get_tree().quit()
