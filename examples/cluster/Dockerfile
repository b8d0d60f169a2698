# Beside prog.fuzz, seeds, and the sanshift command. A worker needs no LLVM; add the libraries that the program loads.
FROM debian:12-slim
RUN apt-get update && apt-get install -y --no-install-recommends afl++ ca-certificates && rm -rf /var/lib/apt/lists
COPY sanshift prog.fuzz /usr/local/bin/
COPY seeds /seeds
USER 65534
ENV HOME=/tmp
ENTRYPOINT ["sanshift", "fuzz", "/usr/local/bin/prog.fuzz", "-i", "/seeds", "-o", "/tmp/out"]
