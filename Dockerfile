FROM rust:1.95-bookworm AS build
WORKDIR /anydb
COPY . .
RUN scripts/setup --build && cargo build --locked --profile dist

FROM debian:bookworm-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends default-jre-headless openssh-client ca-certificates fonts-wqy-microhei \
    unixodbc odbc-postgresql odbc-mariadb libsqliteodbc libpostgresql-jdbc-java libmariadb-java libh2-java \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --create-home anydb
COPY --from=build /anydb/target/dist/anydb /usr/local/bin/
USER anydb
WORKDIR /home/anydb
ENTRYPOINT ["anydb"]
