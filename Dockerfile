FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION=dev
RUN GOOS=$TARGETOS GOARCH=$TARGETARCH make build VERSION="$VERSION"

# CA certificates and a user; no shell.
FROM gcr.io/distroless/static-debian13:nonroot
COPY --from=build /src/bin/ /usr/local/bin/
USER 65532:65532
ENV FANLINE_LISTEN=:8080 FANLINE_ADMIN_LISTEN=:9090
EXPOSE 8080 9090
CMD ["api"]
