FROM python:3.11-slim-bookworm AS build
RUN python -m venv /opt/softgauge
WORKDIR /source
COPY requirements.lock ./
RUN /opt/softgauge/bin/pip install --no-cache-dir --no-deps -r requirements.lock
COPY pyproject.toml README.md ./
COPY migrations migrations
COPY app app
RUN /opt/softgauge/bin/pip install --no-cache-dir --no-deps .
RUN SOFTGAUGE_WEIGHTS=/opt/weights /opt/softgauge/bin/softgauge weights fetch

FROM python:3.11-slim-bookworm
COPY --from=build /opt/weights /opt/weights
COPY --from=build /opt/softgauge /opt/softgauge
ENV SOFTGAUGE_WEIGHTS=/opt/weights
ENV PATH=/opt/softgauge/bin:$PATH PYTHONUNBUFFERED=1 SOFTGAUGE_HOME=/data NUMBA_CACHE_DIR=/var/cache/softgauge
RUN useradd --uid 10001 --create-home softgauge \
    && install -d -o softgauge -g softgauge -m 700 /data /secrets /var/cache/softgauge /opt/weights
USER 10001
WORKDIR /data
# Compiled for the processor that builds the image. On another kind, a new container compiles them again.
RUN python -c "from app.core.warm_up import warm_up; warm_up()"
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=8s --start-period=300s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/health/ready'); exit(c.getresponse().status != 200)"]
CMD ["softgauge", "serve", "--host", "0.0.0.0"]
