# The image for distributed mode; it leaves out the embedded ClickHouse. From the repository's root:
#   docker build --file deploy/Dockerfile --tag fleetwatch .
# With `--target agent` or `--target remediator`, those programs'. scripts/images builds and pushes all three.

FROM docker.io/library/node:22-bookworm-slim AS console
WORKDIR /web
COPY services/console/web/package.json services/console/web/package-lock.json services/console/web/.npmrc ./
RUN npm ci --omit=dev --no-audit --no-fund
COPY services/console/web ./
RUN npm run build

FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
COPY --from=console /web/dist /console
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    FLEETWATCH_CONSOLE_DIR=/console cargo build --release --locked && cp target/release/fleetwatch /fleetwatch

FROM docker.io/library/rust:1.95-bookworm AS build-in-cluster
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    cargo build --release --locked --package fleetwatch-agent --package fleetwatch-remediator \
    && cp target/release/fleetwatch-agent target/release/fleetwatch-remediator /

# It runs as root, and loads NVML from the node.
FROM gcr.io/distroless/cc-debian12 AS agent
COPY --from=build-in-cluster /fleetwatch-agent /usr/local/bin/fleetwatch-agent
ENTRYPOINT ["fleetwatch-agent"]
CMD ["run"]

FROM gcr.io/distroless/cc-debian12:nonroot AS remediator
COPY --from=build-in-cluster /fleetwatch-remediator /usr/local/bin/fleetwatch-remediator
USER 65532:65532
ENTRYPOINT ["fleetwatch-remediator"]
CMD ["run"]

# The same program beside a shell, for set-up jobs.
FROM gcr.io/distroless/cc-debian12:debug-nonroot AS shell
COPY --from=build /fleetwatch /usr/local/bin/fleetwatch

# It has the C library, OpenSSL and the certificate authorities, and no shell.
FROM gcr.io/distroless/cc-debian12:nonroot AS backend
COPY --from=build /fleetwatch /usr/local/bin/fleetwatch
USER 65532:65532
ENV FLEETWATCH_API_ADDR=:8080
EXPOSE 4317 4318 8080
ENTRYPOINT ["fleetwatch"]
CMD ["serve"]
