FROM python:3.13-slim AS build
WORKDIR /source
COPY . .
RUN pip wheel --no-deps --wheel-dir /wheels .
RUN python -m venv /opt/towpath
RUN /opt/towpath/bin/pip install --no-cache-dir --constraint requirements.lock /wheels/*.whl

FROM python:3.13-slim
RUN useradd --create-home --uid 10001 towpath
COPY --from=build /opt/towpath /opt/towpath
# Nothing is written outside /tmp, so the rest may be read-only.
ENV PATH=/opt/towpath/bin:$PATH PYTHONUNBUFFERED=1 TOWPATH_HOME=/tmp/towpath TOWPATH_HOST=0.0.0.0
USER 10001
WORKDIR /home/towpath
EXPOSE 8000
ENTRYPOINT ["towpath-server"]
CMD ["web"]
