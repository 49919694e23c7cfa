FROM docker.io/library/rust:1.95-bookworm AS build
# What `benchfold manifests` names by default.
ARG BENCHFOLD_IMAGE
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    cargo build --release --locked --bins && deploy/image --files target/release/benchfold /image

# The same files and settings as `deploy/image` gives without Docker.
FROM scratch
COPY --from=build /image /
USER 65532:65532
ENV PATH=/usr/local/bin
ENTRYPOINT ["benchfold"]
