FROM docker.io/library/rust:1.95-bookworm AS build
# What `benchfold manifests` names by default.
ARG BENCHFOLD_IMAGE
WORKDIR /source
COPY . .
# Cargo goes by the times of files, and a changed one may be older than what the cache has built.
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    find . -path ./target -prune -o -type f -exec touch {} + && \
    cargo build --release --locked --bins && deploy/image --files target/release/benchfold /image

# The same files and settings as `deploy/image` gives without Docker.
FROM scratch
COPY --from=build /image /
USER 65532:65532
ENV PATH=/usr/local/bin
ENTRYPOINT ["benchfold"]
