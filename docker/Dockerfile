# From the repository's root:  docker build -f docker/Dockerfile -t fpd .
ARG BASE=debian:12-slim
ARG MICROMAMBA=mambaorg/micromamba

FROM ${MICROMAMBA} AS micromamba

FROM ${BASE} AS build
COPY cmake/packages.txt cmake/install_toolchain.sh /tmp/
RUN apt-get update -qq \
 && sed -n 's/^build: //p' /tmp/packages.txt \
  | DEBIAN_FRONTEND=noninteractive xargs apt-get install -y -qq --no-install-recommends \
    ca-certificates
COPY --from=micromamba /bin/micromamba /usr/local/bin/
# The CA certificates that micromamba trusts; mount others behind a TLS proxy.
ARG MAMBA_SSL_VERIFY=/etc/ssl/certs/ca-certificates.crt
RUN /tmp/install_toolchain.sh /opt && micromamba clean -y -q --all
ENV PATH=/opt/bin:$PATH CCACHE_COMPILERCHECK="%compiler% --version"

# To share a compiler cache with builds outside, mount it and give their settings.
ARG SOURCE=/src
ARG CCACHE_DIR=/var/cache/ccache
ARG CCACHE_BASEDIR=/src
ARG CCACHE_NOHASHDIR=1
ARG CCACHE_MAXSIZE=5G
ARG UNITY=ON
WORKDIR ${SOURCE}
COPY . .
RUN --mount=type=cache,target=/var/cache/ccache \
    cmake -S . -B build -G Ninja -DCMAKE_UNITY_BUILD=${UNITY} -DFPD_TESTS=OFF \
 && cmake --build build --parallel "$(nproc)" --target fpd fpd-server \
 && cmake --install build --component programs --strip --prefix /out/programs
# The packages of the libraries that the two programs load.
RUN objdump -p /out/programs/bin/* | awk '$1 == "NEEDED" { print "*/" $2 }' \
  | xargs dpkg-query --search | cut -d: -f1 | sort -u > /out/packages

FROM ${BASE}
COPY --from=build /out/packages /tmp/packages
RUN apt-get update -qq \
 && DEBIAN_FRONTEND=noninteractive xargs apt-get install -y -qq --no-install-recommends < /tmp/packages \
 && apt-get clean && rm -rf /var/lib/apt/lists/* /tmp/packages \
 && useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin fpd \
 && install -d -o fpd -g fpd -m 700 /data /secrets
COPY --from=build /out/programs/ /usr/local/

# The server refuses this address unless FPD_SECRETS or FPD_INSECURE=true is set.
ENV FPD_LISTEN=0.0.0.0:50051 FPD_DATA=/data FPD_LOG_FORMAT=json
USER 10001:10001
VOLUME /data
EXPOSE 50051 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["fpd-server", "health"]
ENTRYPOINT ["fpd-server"]
