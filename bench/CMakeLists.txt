fleet_program(bench-baseline STATIC SOURCES baseline.cpp USES httplib Threads::Threads)
fleet_program(fleet-bench SOURCES main.cpp tools.cpp sidecar.cpp wrapping.cpp discovery.cpp churn.cpp cores.cpp grpc.cpp
              grpc_client.cpp history.cpp node.cpp public.cpp readers.cpp swarm.cpp tls.cpp audit.cpp cluster.cpp
              balancer.cpp secure.cpp store.cpp turns.cpp queues.cpp waiting.cpp silence.cpp builds.cpp buffers.cpp
              other_hosts.cpp
              USES test_support fleet_cli fleet_process fleet_net fleet_recycle third::nghttp2)
add_dependencies(fleet-bench bench-baseline)
