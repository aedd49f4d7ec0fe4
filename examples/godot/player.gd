# Sits down at a server, and prints how the match went.
extends Node

const SERVER_PEER := 1

var _address: String
var _player: String


func _init(address: String, player: String) -> void:
	_address = address
	_player = player


func _ready() -> void:
	var parts := _address.rsplit(":", true, 1)
	var peer := NetworkedMultiplayerENet.new()
	if parts.size() != 2 or peer.create_client(parts[0], int(parts[1])) != OK:
		_give_up()
		return
	get_tree().network_peer = peer
	var _joined := get_tree().connect("connected_to_server", self, "_sit_down")
	var _failed := get_tree().connect("connection_failed", self, "_give_up")
	var _dropped := get_tree().connect("server_disconnected", self, "_give_up")


func _sit_down() -> void:
	rpc_id(SERVER_PEER, "sit_down", _player)


remote func hear(verdict: String) -> void:
	print(verdict)
	get_tree().disconnect("server_disconnected", self, "_give_up")
	get_tree().quit()


func _give_up() -> void:
	printerr("cannot play at %s" % _address)
	get_tree().quit(1)
