"""Talks to the agent through gRPC's C core, which the C++ SDK is built on. Messages are written out by hand."""

import os
import sys

import grpc

SDK = "/agones.dev.sdk.SDK/"
BETA = "/agones.dev.sdk.beta.SDK/"


def field(number, data):
    assert len(data) < 128
    return bytes([number << 3 | 2, len(data)]) + data


def refusal(call, *arguments, **options):
    try:
        call(*arguments, **options)
    except grpc.RpcError as error:
        return error.code().name, error.details()
    sys.exit("a call was not refused")


channel = grpc.insecure_channel("localhost:" + os.environ["AGONES_SDK_GRPC_PORT"], [("grpc.enable_http_proxy", 0)])
call = lambda path, message=b"", **options: channel.unary_unary(path)(message, timeout=30, **options)

views = channel.unary_stream(SDK + "WatchGameServer")(b"")
assert b"Scheduled" in next(views)
assert channel.stream_unary(SDK + "Health")(iter([b""] * 3)) == b""
for method, message, state in [("Ready", b"", b"Ready"), ("Reserve", b"\x08\x3c", b"Reserved"), ("Allocate", b"", b"Allocated")]:
    assert call(SDK + method, message) == b""
    assert state in next(views)

call(SDK + "SetLabel", field(1, b"map") + field(2, b"dust"))
assert field(1, b"agones.dev/sdk-map") + field(2, b"dust") in call(SDK + "GetGameServer")

# Values that stay keep their places, and the mask leaves the capacity alone.
values = field(3, b"c") + field(3, b"b") + field(3, b"c")
updated = call(BETA + "UpdateList", field(1, field(1, b"guests") + b"\x10\x01" + values) + field(2, field(1, b"values")))
assert updated == field(1, b"guests") + b"\x10\x05" + field(3, b"b") + field(3, b"c"), updated
assert refusal(call, BETA + "UpdateList", field(1, field(1, b"guests")) + field(2, field(1, b"size")))[0] == "UNKNOWN"

assert refusal(call, BETA + "GetCounter", field(1, "é%".encode())) == ("UNKNOWN", "counter not found: é%")
assert refusal(call, SDK + "Missing")[0] == "UNIMPLEMENTED"
assert refusal(call, SDK + "Ready", b"\x0a\x7f")[0] == "INTERNAL"
assert refusal(call, SDK + "Ready", bytes(4 << 20))[0] == "RESOURCE_EXHAUSTED"
assert refusal(call, SDK + "Ready", bytes(1000), compression=grpc.Compression.Gzip)[0] == "UNIMPLEMENTED"
assert b"Allocated" in call(SDK + "GetGameServer")

call(SDK + "Shutdown")
assert any(b"Shutdown" in view for view in views)
print("all as expected")
