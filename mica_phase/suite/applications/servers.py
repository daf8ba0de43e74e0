"""Servers under load. Each listens on a port of its own on loopback."""

import os

from ..generators import text
from ..inputs import built, generated, script, shell
from ..workload import Family, ServerLoad

# PostgreSQL refuses to run as root, and MariaDB must be told to.
_IS_ROOT = os.geteuid() == 0
_AS_POSTGRES = "setpriv --reuid postgres --regid postgres --clear-groups" if _IS_ROOT else "env"
_POSTGRES_FOLDER = "$(ls -d /usr/lib/postgresql/*/bin | tail -1)"
_PGBENCH = "pgbench -h 127.0.0.1 -p 28405 -U postgres"
_MARIADB_CLIENT = "--no-defaults -h 127.0.0.1 -P 28406"

_PAGES = built("pages", 'mkdir "$OUT" && cp {} "$OUT/page.html"', generated(text.prose, "txt", lines=150))


def _web_load(port: int, requests: int, options: str = "") -> ServerLoad:
    address = f"http://127.0.0.1:{port}/page.html"
    return ServerLoad(f"ab -n 1 {address}", shell(f"ab -q {options} -c 8 -n {requests} {address}"), requests)


def _name_load(port: int) -> ServerLoad:
    client = f"dnsperf -s 127.0.0.1 -p {port}"
    queries = built("queries", 'seq -f "h%g.suite.test A" 30000 > "$OUT"')
    ready = f"echo a.suite.test A | {client} -t 1 | grep 'NOERROR 1'"
    return ServerLoad(ready, shell(f"{client} -q 8 -d {{}}", queries), 30_000)


def _web_root(name: str) -> str:
    return f"rm -rf {name} && cp -r {{}} {name}"


SERVERS = (
    Family("redis", "redis-server").workload(
        "redis",
        "redis-server --bind 127.0.0.1 --port 28401 --save ''",
        server=ServerLoad(
            "redis-cli -p 28401 ping", shell("redis-benchmark -p 28401 -t set,get,zadd -r 100000 -n 10000"), 30_000
        ),
    ),
    Family("memcached", "memcached libmemcached-tools").workload(
        "memcached",
        "memcached -u nobody -l 127.0.0.1 -p 28402 -t 1",
        server=ServerLoad(
            "memcstat --servers=127.0.0.1:28402", shell("memcaslap -s 127.0.0.1:28402 -T 1 -c 8 -x 30000"), 30_000
        ),
        needs=("memcaslap",),
    ),
    Family("nginx", "nginx-light apache2-utils").workload(
        "nginx",
        "/usr/sbin/nginx -p . -e stderr -c {}",
        script("nginx.conf"),
        reset=shell(_web_root("nginx.root"), _PAGES),
        server=_web_load(28403, 15_000, "-k"),
        needs=("ab",),
    ),
    Family("lighttpd", "lighttpd apache2-utils").workload(
        "lighttpd",
        "/usr/sbin/lighttpd -D -f {}",
        script("lighttpd.conf"),
        reset=shell(_web_root("lighttpd.root"), _PAGES),
        server=_web_load(28404, 6_000),
        needs=("ab",),
    ),
    Family("postgresql", "postgresql").workload(
        "postgresql",
        f'sh -c \'exec {_AS_POSTGRES} {_POSTGRES_FOLDER}/postgres -D postgresql.out -h 127.0.0.1 -p 28405 -k "" '
        "-c autovacuum=off -c fsync=off'",
        reset=shell(
            f"rm -rf postgresql.out && cp -r {{}} postgresql.out && chmod 700 postgresql.out && "
            f"chown -R $({_AS_POSTGRES} id -u) postgresql.out",
            built(
                "cluster",
                f"cd /tmp && new=$({_AS_POSTGRES} mktemp -d) && {_AS_POSTGRES} {_POSTGRES_FOLDER}/initdb -N -A trust "
                '-U postgres "$new" && mv "$new" "$OUT"',
            ),
        ),
        server=ServerLoad(f"{_PGBENCH} -i -q postgres", shell(f"{_PGBENCH} -n -c 2 -t 400 postgres"), 800),
        needs=("/usr/lib/postgresql/*/bin/postgres",),
    ),
    Family("mariadb", "mariadb-server-core mariadb-client").workload(
        "mariadb",
        "/usr/sbin/mariadbd --no-defaults --user=root --skip-grant-tables --bind-address=127.0.0.1 --port=28406 "
        "--socket=socket --datadir=./mariadb.out --innodb-flush-log-at-trx-commit=0 --innodb-log-file-size=8M",
        reset=shell("rm -rf mariadb.out && mkdir mariadb.out"),
        server=ServerLoad(
            f"mariadb {_MARIADB_CLIENT} -e 'select 1'",
            shell(
                f"mariadb-slap {_MARIADB_CLIENT} -a -c 2 --auto-generate-sql-add-autoincrement "
                "--auto-generate-sql-load-type=key --number-of-queries=8000"
            ),
            8_000,
        ),
        needs=("mariadb-slap",),
    ),
    Family("unbound", "unbound dnsperf").workload(
        "unbound",
        "/usr/sbin/unbound -d -c {}",
        script("unbound.conf"),
        server=_name_load(28407),
        needs=("dnsperf",),
    ),
    Family("haproxy", "haproxy apache2-utils").workload(
        "haproxy",
        "/usr/sbin/haproxy -db -f {}",
        script("haproxy.cfg"),
        server=_web_load(28408, 15_000, "-k"),
        needs=("ab",),
    ),
    Family("caddy", "caddy apache2-utils").workload(
        "caddy",
        "caddy file-server --listen 127.0.0.1:28409 --root {}",
        _PAGES,
        env={"GOMAXPROCS": "1", "XDG_DATA_HOME": "caddy.out", "XDG_CONFIG_HOME": "caddy.out"},
        server=_web_load(28409, 5_000, "-k"),
        needs=("ab",),
    ),
    Family("apache", "apache2-bin apache2-utils").workload(
        "apache",
        "/usr/sbin/apache2 -X -d . -f {}",
        script("apache.conf"),
        reset=shell(_web_root("apache.root"), _PAGES),
        server=_web_load(28410, 4_000),
        needs=("ab",),
    ),
    Family("nsd", "nsd dnsperf").workload(
        "nsd",
        "/usr/sbin/nsd -d -c {}",
        script("nsd.conf"),
        reset=shell("cp {} nsd.zone", script("suite.zone")),
        server=_name_load(28411),
        needs=("dnsperf",),
    ),
    Family("h2o", "h2o apache2-utils").workload(
        "h2o",
        "h2o -c {}",
        script("h2o.conf"),
        reset=shell(_web_root("h2o.root"), _PAGES),
        server=_web_load(28412, 15_000, "-k"),
        needs=("ab",),
    ),
    Family("varnish", "varnish apache2-utils").workload(
        "varnish",
        "sh -c 'exec /usr/sbin/varnishd -F -j none -T none -a 127.0.0.1:28413 -n $PWD/varnish.out -f $PWD/$0 "
        "-p thread_pools=1 -p thread_pool_min=16' {}",
        script("varnish.vcl"),
        server=_web_load(28413, 10_000, "-k"),
        needs=("ab", "/usr/sbin/varnishd"),
    ),
    Family("nghttp2", "nghttp2-server nghttp2-client").workload(
        "nghttpd",
        "/usr/sbin/nghttpd --no-tls -a 127.0.0.1 -d {} 28414",
        _PAGES,
        server=ServerLoad(
            "nghttp http://127.0.0.1:28414/page.html | grep -q .",
            shell("h2load -c 8 -n 20000 http://127.0.0.1:28414/page.html"),
            20_000,
        ),
        needs=("h2load",),
    ),
    Family("dnsmasq", "dnsmasq-base dnsperf").workload(
        "dnsmasq",
        "/usr/sbin/dnsmasq --no-daemon --conf-file=/dev/null --no-resolv --no-hosts --bind-interfaces "
        "--listen-address=127.0.0.1 --port=28415 --address=/suite.test/192.0.2.1",
        server=_name_load(28415),
        needs=("dnsperf",),
    ),
)
