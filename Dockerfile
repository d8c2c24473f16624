FROM golang:1.26.8-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN --mount=type=cache,target=/go/pkg/mod go mod download
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 go build -trimpath -ldflags=-s -tags=release,disable_grpc_modules -o /onerow ./cmd/onerow

FROM alpine:3.22.1
RUN adduser -D -u 10001 onerow && install -d -o onerow -m 700 /var/lib/onerow
COPY --from=build /onerow /usr/local/bin/onerow
USER 10001
ENV ONEROW_HOME=/var/lib/onerow
VOLUME /var/lib/onerow
ENTRYPOINT ["onerow"]
CMD ["worker"]
