# Only names for commands: CMake does the work.
.PHONY: setup build build-small build-asan build-tsan run test test-slow test-hosts sanitize lint openapi fuzz bench package clean

# Most tests wait on other processes, so more run at once than there are cores.
CTEST = ctest --output-on-failure --no-tests=error --timeout 600 --parallel 4
# As the programs are shipped: with an OpenSSL that has only what TLS needs.
SMALL = -DFLEET_SMALL_OPENSSL=ON
export TEST_CORPUS = $(CURDIR)/build/corpus

# All that any target needs. Each installs its own part anyway.
setup:
	scripts/setup.sh ci small-openssl

build:
	scripts/setup.sh build
	cmake --preset release --log-level=WARNING
	cmake --build build --target programs

build-small:
	scripts/setup.sh build small-openssl
	cmake --preset release --log-level=WARNING $(SMALL)
	cmake --build build --target programs

run: build
	scripts/demo.sh

test:
	scripts/setup.sh test
	cmake --preset test --log-level=WARNING
	cmake --build build
	$(CTEST) --test-dir build --label-exclude slow

test-slow:
	scripts/setup.sh ci small-openssl
	cmake --preset test --log-level=WARNING $(SMALL)
	cmake --build build --target all fleet-bench
	$(CTEST) --test-dir build --label-regex slow

# On real hosts, in a guest: systemd, discovery, cloud_init, docker and kubelet, or those that ONLY names. It needs root.
test-hosts:
	scripts/setup.sh ci small-openssl
	cmake --preset test --log-level=WARNING $(SMALL)
	cmake --build build --target programs
	for host in $(or $(ONLY),systemd discovery cloud_init docker kubelet); do \
	  scripts/guest.sh $$(case $$host in systemd|discovery) echo systemd ;; cloud_init) echo cloud ;; *) echo containers ;; esac) && \
	  node --test-reporter=spec tests/hosts/$$host.test.js || exit 1; \
	done

# Under TSan they wait more and work less than under ASan.
sanitize: sanitize-asan sanitize-tsan
sanitize-%: build-%
	$(CTEST) --test-dir build/$* $(if $(filter tsan,$*),--parallel 6)

build-asan build-tsan: build-%:
	scripts/setup.sh ci
	cmake --preset $* --log-level=WARNING
	cmake --build build/$*

lint:
	scripts/setup.sh ci
	cmake --preset asan --log-level=WARNING
	cmake --build build/asan --target precompiled_s precompiled_2 precompiled_0
	scripts/lint.sh

# After a change to a route of Discovery's or of the SDK endpoint's, or to an answer.
openapi:
	scripts/setup.sh test
	cmake --preset test --log-level=WARNING
	cmake --build build --target print-openapi
	scripts/openapi.sh build/bin/print-openapi

# After `make test sanitize-asan`, which leave its inputs and its program.
fuzz:
	scripts/fuzz.sh $(SECONDS)

bench:
	scripts/setup.sh test small-openssl
	cmake --preset test --log-level=WARNING $(SMALL)
	cmake --build build --target programs fleet-bench
	build/bin/fleet-bench $(if $(PEER),--peer '$(PEER)') $(ONLY)

package: build-small
	cpack --config build/CPackConfig.cmake -B build/packages

clean:
	rm -rf build
