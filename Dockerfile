# docker build -t sjnode --build-arg VERSION=v1.0.0 --build-arg COMMIT=$(git rev-parse HEAD) .

FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
ARG COMMIT
RUN stamp=github.com/sjnode/sjnode/internal/version && \
    CGO_ENABLED=0 go build -trimpath -buildvcs=false -o /sjnode \
      -ldflags "-s -w -X $stamp.release=$VERSION -X $stamp.commit=$COMMIT" ./cmd/sjnode

# The shell is for setting up and looking around. The node needs only the trusted roots.
FROM busybox:stable
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /sjnode /usr/local/bin/
# A new volume takes this folder's owner.
RUN mkdir -m 700 /data && chown 7447:7447 /data
USER 7447:7447
ENV SJNODE_DIR=/data
VOLUME /data
EXPOSE 7447 7448
HEALTHCHECK --interval=30s --timeout=10s --start-period=5m CMD ["sjnode", "status"]
ENTRYPOINT ["sjnode"]
# It never creates a node by itself: on a volume that was left out, that would be a new log.
CMD ["run"]
