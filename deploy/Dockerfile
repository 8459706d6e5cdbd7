# From the top of the checkout: docker build -f deploy/Dockerfile -t rookery .

FROM debian:12-slim AS build
WORKDIR /src
COPY scripts scripts
RUN scripts/setup build package
COPY . .
RUN cmake -S . -B build && cmake --build build --target package -j "$(nproc)"

FROM debian:12-slim
# The user is made first so that it has a known id, for volumes and for Kubernetes.
RUN --mount=from=build,source=/src/build,target=/build \
    groupadd --gid 10001 rookery && \
    useradd --uid 10001 --gid rookery --home-dir /var/lib/rookery --no-log-init rookery && \
    apt-get update && \
    apt-get install --yes --no-install-recommends /build/rookery_*.deb && \
    rm -rf /var/lib/apt/lists/*

# log.dirs outranks it. A volume's own top may hold lost+found.
ENV KAFKA_LOG_DIR=/var/lib/rookery/data
USER 10001:10001
VOLUME /var/lib/rookery
EXPOSE 9092
ENTRYPOINT ["rookery"]
CMD ["serve"]
