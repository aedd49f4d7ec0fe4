# fleet-agent's SDK for Godot 3. Add it to the tree, connect `match_assigned`, and call ready().
#
# Calls are sent in order, and none blocks a frame. With no agent they do nothing, so a game also runs by itself.
extends Node

signal match_assigned(id, context)
signal retiring(reason)  # The server is wanted gone, and should start nothing that lasts.
signal all_sent  # Every call so far has been answered.

const HEALTH_SECONDS := 2.0
const RETRY_SECONDS := 1.0

var match_id := ""

var _port := int(OS.get_environment("AGONES_SDK_HTTP_PORT"))
var _calls := []  # The first is on its way.
var _caller := HTTPRequest.new()
var _watch := HTTPClient.new()
var _unread := ""
var _retry_in := 0.0
var _ping_in := 0.0
var _is_retiring := false


func is_hosted() -> bool:
	return _port != 0


func ready() -> void:
	_call(HTTPClient.METHOD_POST, "/ready")


# With integration.requireLoaded, players are sent only after this.
func loaded() -> void:
	_call(HTTPClient.METHOD_POST, "/v1/sessions/%s/loaded" % match_id.percent_encode())


# The config must declare a list named players.
func set_players(ids: Array) -> void:
	_call(HTTPClient.METHOD_PATCH, "/v1beta1/lists/players?updateMask=values", {"values": ids})


func set_result(result: Dictionary) -> void:
	var path := "/v1/sessions/%s/result" % match_id.percent_encode()
	_call(HTTPClient.METHOD_PUT, path, {"result": result})


# Wait for `all_sent` before the game quits.
func shutdown() -> void:
	_call(HTTPClient.METHOD_POST, "/shutdown")


func _ready() -> void:
	pause_mode = PAUSE_MODE_PROCESS
	set_process(is_hosted())
	add_child(_caller)
	_expect_ok(_caller.connect("request_completed", self, "_on_answer"))


# The pings come from the main loop, so that they stop when it hangs.
func _process(delta: float) -> void:
	_ping_in -= delta
	if _ping_in <= 0.0 and _calls.empty():
		_ping_in = HEALTH_SECONDS
		_call(HTTPClient.METHOD_POST, "/health")
	_retry_in -= delta
	if _retry_in <= 0.0:
		_follow_watch()


func _call(method: int, path: String, body := {}) -> void:
	if not is_hosted():
		call_deferred("emit_signal", "all_sent")
		return
	_calls.append({"method": method, "path": path, "body": to_json(body)})
	if _calls.size() == 1:
		_send_first()


func _send_first() -> void:
	var first: Dictionary = _calls[0]
	var url := "http://127.0.0.1:%d%s" % [_port, first.path]
	_expect_ok(_caller.request(url, PoolStringArray(), false, first.method, first.body))


func _on_answer(result: int, status: int, _headers: PoolStringArray, body: PoolByteArray) -> void:
	if result != HTTPRequest.RESULT_SUCCESS:  # In a pod, the game may start before its agent.
		yield(get_tree().create_timer(RETRY_SECONDS), "timeout")
		_send_first()
		return
	var answered: Dictionary = _calls.pop_front()
	if status != 200:
		printerr("fleet-agent refused %s: %s" % [answered.path, body.get_string_from_utf8()])
	if _calls.empty():
		emit_signal("all_sent")
	else:
		_send_first()


func _follow_watch() -> void:
	match _watch.get_status():
		HTTPClient.STATUS_DISCONNECTED:
			_unread = ""
			_expect_ok(_watch.connect_to_host("127.0.0.1", _port))
		HTTPClient.STATUS_RESOLVING, HTTPClient.STATUS_CONNECTING, HTTPClient.STATUS_REQUESTING:
			var _failure := _watch.poll()  # The next status tells.
		HTTPClient.STATUS_CONNECTED:
			_expect_ok(_watch.request(HTTPClient.METHOD_GET, "/watch/gameserver", PoolStringArray()))
		HTTPClient.STATUS_BODY:
			_read_views()
		_:
			_watch.close()
			_retry_in = RETRY_SECONDS


# Each view is one line of ASCII, which may come in pieces.
func _read_views() -> void:
	var piece := _watch.read_response_body_chunk()
	while not piece.empty():
		_unread += piece.get_string_from_ascii()
		piece = _watch.read_response_body_chunk()
	var lines := _unread.split("\n")
	_unread = lines[-1]
	for index in lines.size() - 1:
		_take_view(parse_json(lines[index]).result.object_meta.annotations)


func _take_view(annotations: Dictionary) -> void:
	var id: String = annotations.get("pingcore.io/allocation-id", "")
	if id != "" and id != match_id:
		match_id = id
		emit_signal("match_assigned", id, parse_json(annotations["pingcore.io/allocation-context"]))
	var was_retiring := _is_retiring
	_is_retiring = annotations.has("fleet-agent/retiring")
	if _is_retiring and not was_retiring:
		emit_signal("retiring", annotations["fleet-agent/retiring"])


func _expect_ok(error: int) -> void:
	if error != OK:
		printerr("fleet-agent's SDK met error %d" % error)
