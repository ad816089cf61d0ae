# This image holds all three programs. Build it from the repository's root:
#   docker build -f docker/Dockerfile -t trunkline .
ARG BUILD_BASE=rust:1.95-bookworm
ARG BASE=debian:bookworm-slim

FROM ${BUILD_BASE} AS build
WORKDIR /src
COPY . .
RUN cargo install --locked --path . --root /out && scripts/notices.py >/out/copyright

FROM ${BASE}
# The health checks need curl, and Annet needs Python.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl openssh-client python3-venv \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home trunkline \
    && install -d -o trunkline /var/lib/trunkline
COPY --from=build /out/bin/ /usr/local/bin/
COPY --from=build /out/copyright /usr/share/doc/trunkline/copyright
ENV TRUNKLINE_ANNET_DIR=/opt/annet
RUN PIP_NO_CACHE_DIR=1 trunkline-agent setup
USER 10001
WORKDIR /var/lib/trunkline
CMD ["trunkline", "serve"]
