# The released image. Its context has a folder for each architecture, with the binary that .ci/package made.
FROM gcr.io/distroless/cc-debian12:nonroot
ARG TARGETARCH
COPY $TARGETARCH/slotscope /usr/local/bin/
WORKDIR /data
EXPOSE 9770
ENTRYPOINT ["slotscope"]
CMD ["serve", "--listen", "0.0.0.0:9770", "--data-dir", "/data"]
