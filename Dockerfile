FROM python:3.13-slim AS build
RUN python -m venv /opt/towpath
COPY . /source
RUN /opt/towpath/bin/pip install --no-cache-dir --constraint /source/requirements.lock /source

FROM python:3.13-slim
RUN useradd --create-home --uid 10001 towpath
COPY --from=build /opt/towpath /opt/towpath
ENV PATH=/opt/towpath/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/towpath
EXPOSE 8000
ENTRYPOINT ["towpath-server"]
CMD ["web", "--host", "0.0.0.0"]
