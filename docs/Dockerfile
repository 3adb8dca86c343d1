# From the repository's root: docker build -f docs/Dockerfile -t turnkeep .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path app --root /built

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --home-dir /var/lib/turnkeep turnkeep
COPY --from=build /built/bin/turnkeep /usr/local/bin/
USER turnkeep
ENV TURNKEEP_HOME=/var/lib/turnkeep
WORKDIR /var/lib/turnkeep
VOLUME /var/lib/turnkeep
EXPOSE 7437
# tini reaps what a model's commands leave behind.
ENTRYPOINT ["tini", "--", "turnkeep"]
CMD ["serve", "--listen", "0.0.0.0:7437", "--allow-remote", "--no-shell", "--on-restart", "continue", "--drain", "8"]
