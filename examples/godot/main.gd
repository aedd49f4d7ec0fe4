# One project is both ends: --port=N serves, and --join=HOST:PORT --name=NAME plays.
extends Node

const Player := preload("res://player.gd")
const Server := preload("res://server.gd")


func _ready() -> void:
	var options := {}
	for argument in OS.get_cmdline_args():
		var parts: PoolStringArray = argument.trim_prefix("--").split("=", true, 1)
		if parts.size() == 2:
			options[parts[0]] = parts[1]

	var end: Node
	if options.has("join"):
		end = Player.new(options["join"], options.get("name", "guest"))
	else:
		end = Server.new(int(options.get("port", "7777")))
	end.name = "Table"  # A remote call goes to the node of the same path.
	add_child(end)
