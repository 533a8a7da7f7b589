# Python 3.15 must wait for wheels of ada-url and orjson. The full image has the C compiler.
FROM python:3.14 AS build
WORKDIR /src
# The dependencies come first, so that a change of the source reuses their layer.
COPY requirements.txt requirements-otel.txt ./
RUN python -m venv --without-pip /opt/firescreen \
 && python -m pip --python /opt/firescreen install --no-cache-dir --only-binary :all: --requirement requirements-otel.txt
# proxy/presets is a link to policies/, so the build needs both.
COPY hatch_build.py pyproject.toml README.md LICENSE ./
COPY policies policies
COPY proxy proxy
RUN FIRESCREEN_BUILD=compiled python -m pip --python /opt/firescreen install --no-cache-dir --no-deps .

FROM python:3.14-slim
COPY --from=build /opt/firescreen /opt/firescreen
# A new named volume takes this owner, so an SQLite store can live there.
RUN install -d -o 10001 -g 10001 /var/lib/firescreen
ENV PATH=/opt/firescreen/bin:$PATH
# A number, since Kubernetes cannot verify runAsNonRoot from a name.
USER 10001:10001
EXPOSE 8080
# The admin listener speaks plain HTTP even when the routes use TLS.
HEALTHCHECK --interval=15s --timeout=5s --start-period=10s CMD ["python", "-I", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8081, timeout=3); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["firescreen"]
# The image holds no policy at this path, so without one mounted it exits, and serves nobody.
CMD ["serve", "/etc/firescreen/policy.yaml", "--listen", "0.0.0.0:8080"]
