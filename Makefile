# Every target installs what it lacks, so each works on a fresh Debian or Ubuntu machine that has Rust.
.PHONY: run test lab lab-bench import-bench lint chaos bench deb openapi upgrade-test release-fixtures

run:
	@scripts/setup run
	cargo build --workspace --bins
	@exec "$${CARGO_TARGET_DIR:-target}/debug/trunkline" dev --demo $(ARGS)

# Scenarios often wait for a lease or a poll, so it takes two test threads to keep a core busy.
test:
	@scripts/setup test
	RUST_TEST_THREADS=$${RUST_TEST_THREADS:-$$((2 * $$(nproc)))} cargo test --workspace
	@scripts/lab --or-leave-out

lab:
	@scripts/setup run
	@scripts/lab $(ARGS)

lab-bench:
	cargo build --release --workspace --bin trunkline-agent
	@$(MAKE) --no-print-directory lab ARGS='--ignored --nocapture --skip=upgrade::'

# Builds the previous release from its commit, and upgrades from it in the lab.
upgrade-test:
	@scripts/setup run
	@previous=$$(scripts/build-previous) && PREVIOUS_PROGRAMS=$$previous/target/debug scripts/lab --ignored upgrade::

# ARGS=--release measures a release build.
import-bench:
	@scripts/setup run
	cargo test $(ARGS) --workspace --test scenarios five_thousand -- --ignored --nocapture

# Without --with-metadata, cargo-machete would not look at dev-dependencies.
lint:
	@scripts/setup lint
	cargo fmt --all --check
	cargo clippy --workspace --all-targets -- -D warnings
	@# The lab has `test = false`, so --all-targets leaves it out, even when it is also named.
	cargo clippy --workspace --test lab -- -D warnings
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy --strict --cache-dir "$${CARGO_TARGET_DIR:-target}/mypy" lib/device/src/annet/program.py scripts/notices.py
	.cargo-tools/bin/cargo-deny --workspace --locked check licenses bans
	.cargo-tools/bin/cargo-machete --with-metadata

chaos:
	@scripts/setup run
	cargo build --release --workspace --bins --example chaos
	"$${CARGO_TARGET_DIR:-target}/release/examples/chaos" $(ARGS)

# A comparison with other workflow engines also needs micromamba; see tests/peers/README.md.
bench:
	@scripts/setup run
	cargo build --release --workspace --bins --example bench
	"$${CARGO_TARGET_DIR:-target}/release/examples/bench" $(ARGS)

deb:
	@scripts/setup deb
	cargo build --release --locked
	package/build "$${CARGO_TARGET_DIR:-target}/release" "$${CARGO_TARGET_DIR:-target}/debian"
	package/check "$${CARGO_TARGET_DIR:-target}/debian"

# See tests/releases/README.md.
release-fixtures:
	@scripts/setup run
	cargo test --workspace --test scenarios record_this_release -- --ignored

# Rewrites docs/openapi.json and the two JSON Schemas, after a change to the API or to a file's format.
openapi:
	UPDATE_OPENAPI=1 cargo test --workspace --test scenarios the_committed_
